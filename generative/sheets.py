"""Finding the table in a file, as a spreadsheet or a person saved it: a header, and rows of text under it.

Nothing here knows about trials. The caller names the columns that it needs, and that settles what
would otherwise be guesses: the header is the first row that has them all, and the delimiter (or the
worksheet) is the one that gives such a row. Every cell stays text, so `007` and `NA` survive.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from cuewise.generative import limits
from cuewise.generative.errors import InputError, unknown
from cuewise.generative.files import Row, decode, frame_rows, key, read_bytes, text_rows, worksheets

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xls")
DELIMITERS = ",;\t|"
HEADER_WITHIN = 100  # rows that are not blank


@dataclass(frozen=True)
class Sheet:
    """A header and the rows under it, none blank, each as long as the header."""

    place: str
    header: Sequence[str]
    rows: list[Row]
    delimiter: str = ""
    notes: tuple[str, ...] = ()

    def find(self, name: str) -> int | None:
        """The column called `name`, if there is one. Letter case and spacing count only to break a tie."""
        similar = [index for index, cell in enumerate(self.header) if key(cell) == key(name)]
        found = [index for index in similar if self.header[index] == name] if len(similar) > 1 else similar
        if similar and len(found) != 1:
            raise InputError(f"{self.place}: {len(similar)} columns are called {name!r}; keep one")
        return found[0] if found else None

    def column(self, name: str) -> int:
        index = self.find(name)
        if index is None:
            raise unknown("column", name, filter(None, self.header), self.place)
        return index

    def where(self, row: Row, column: int) -> str:
        return f"{self.place}, row {row.number}, column {self.header[column]!r}"


class MissingColumnError(InputError):
    """No row has all of the wanted columns. `column` is the first that the likeliest header lacks."""

    column: str


def read_sheet(source: Any, wanted: Sequence[str], sheet: str | None = None, encoding: str | None = None) -> Sheet:
    """The table with the `wanted` columns in `source`, which is a path or a DataFrame."""
    is_frame = hasattr(source, "columns")
    content = b"" if is_frame else read_bytes(Path(source), limits.TABLE_BYTES)
    place = "the DataFrame" if is_frame else str(source)
    if content.startswith(b"PK\x03\x04"):
        return _read_workbook(content, place, wanted, sheet)
    if sheet is not None:
        raise InputError(f"{place}: --sheet applies only to an xlsx workbook")
    if is_frame:
        return _under_header(frame_rows(source), place, wanted)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{place}: this is an old (.xls) or password-protected workbook; save it as .xlsx")
    return _read_text(*decode(content, place, encoding), place, wanted)


def _filled(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if any(row.cells))


def _likeness(row: Row, wanted: Sequence[str]) -> tuple[int, int]:
    """How much a row looks like the header: the wanted columns that it has, then its width."""
    cells = {key(cell) for cell in row.cells}
    return sum(key(name) in cells for name in wanted), sum(map(bool, row.cells))


def _best(rows: Iterable[Row], wanted: Sequence[str]) -> tuple[int, int]:
    """The likeness of the likeliest header among `rows`."""
    best = (0, 0)
    try:
        for row in islice(_filled(rows), HEADER_WITHIN):
            best = max(best, _likeness(row, wanted))
    except InputError:
        pass  # quotes make no sense under the wrong delimiter; under the right one this is raised again
    return best


def _under_header(
    rows: Iterable[Row], place: str, wanted: Sequence[str], delimiter: str = "", notes: tuple[str, ...] = ()
) -> Sheet:
    filled = _filled(rows)
    above: list[Row] = []
    for header in islice(filled, HEADER_WITHIN):
        if _likeness(header, wanted)[0] == len(wanted):
            break
        above.append(header)
    else:
        raise _no_header(above, place, wanted)
    if above:
        notes += (f"Row {header.number} is the header; what is above it was skipped.",)

    width = len(header.cells)
    named = max(index for index, cell in enumerate(header.cells, 1) if cell)
    body = []
    for number, cells in filled:
        # In text, a missing or extra delimiter shifts every later cell into the wrong column.
        if delimiter and (len(cells) < named or any(cells[width:])):
            raise InputError(
                f"{place}, row {number}: the header has {width} cells, this row {len(cells)}. Each row needs "
                f"every cell, and a cell that holds {delimiter!r} needs double quotes around it"
            )
        body.append(Row(number, [*cells[:width], *[""] * (width - len(cells))]))
        if body[-1].cells == header.cells:
            raise InputError(f"{place}, row {number}: the header appears again; delete this row")
        limits.check(len(body), limits.ROWS, "rows or more", place)
    if not body:
        raise InputError(f"{place}: there are no rows under the header")
    return Sheet(place, header.cells, body, delimiter, notes)


def _no_header(rows: list[Row], place: str, wanted: Sequence[str]) -> InputError:
    if not rows:
        return InputError(f"{place}: the table is empty")
    header = max(rows, key=lambda row: _likeness(row, wanted))
    missing = next(name for name in wanted if key(name) not in map(key, header.cells))
    names = [cell[:40] for cell in header.cells if cell]
    error = MissingColumnError(str(unknown("column", missing, names, f"{place}, row {header.number}")))
    error.column = missing
    return error


def _read_text(text: str, notes: tuple[str, ...], place: str, wanted: Sequence[str]) -> Sheet:
    if not text.strip(DELIMITERS + " \r\n"):
        raise InputError(f"{place}: the table is empty")
    delimiters = DELIMITERS
    if hint := re.match(r'"?sep=([^"\r\n])"?[,;\t]*(?=[\r\n])', text, re.IGNORECASE):  # Excel's own hint
        delimiters, text = hint[1], text[hint.end() :]
    delimiter = max(delimiters, key=lambda each: _best(text_rows(text, each, place), wanted))
    return _under_header(text_rows(text, delimiter, place), place, wanted, delimiter, notes)


def _read_workbook(content: bytes, place: str, wanted: Sequence[str], sheet: str | None) -> Sheet:
    grids = worksheets(content, place, sheet)
    likeness = {title: _best(rows, wanted) for title, rows in grids.items()}
    fitting = [title for title in grids if likeness[title][0] == len(wanted)]
    if len(fitting) > 1:
        raise InputError(f"{place}: several sheets hold a table ({', '.join(fitting)}); pick one with --sheet")
    title = max(grids, key=likeness.__getitem__)
    notes = (f"The table is on sheet {title!r}.",) if len(grids) > 1 else ()
    return _under_header(grids[title], f"{place}, sheet {title!r}", wanted, notes=notes)
