"""The first steps with a sheet: leaving out the rows that are not trials, and replacing its codes."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from cuewise.generative.errors import InputError, argument
from cuewise.generative.readers.layout import Layout
from cuewise.generative.readers.name_warnings import likeness
from cuewise.generative.readers.table_file import Sheet, TextRow

WHOLE = re.compile(r"([+-]?[0-9]+)[.,]00?")  # with three zeros it might be thousands
FRACTION = re.compile(r"[+-]?[0-9]*[.,][0-9]+")


def plain(cell: str) -> str:
    """`2.0` as `2`, and anything else as it is."""
    return found[1] if (found := WHOLE.fullmatch(cell)) else cell


def matches(sheet: Sheet, name: str, values: Iterable[str]) -> list[bool]:
    """Whether each row has one of these values in the column of this name."""
    column = sheet.column(name)
    wanted = set(map(plain, values))
    return [plain(row.cells[column]) in wanted for row in sheet.rows]


def values_found(sheet: Sheet, layout: Layout) -> Iterator[tuple[str, str]]:
    """Each column and value of `keep` and `drop` that some row has."""
    for name, values in (*layout.keep.items(), *layout.drop.items()):
        yield from ((name, value) for value in values if any(matches(sheet, name, [value])))


def near_misses(sheet: Sheet, layout: Layout) -> Iterator[str]:
    """A warning for each cell that `keep` or `drop` passes over only because of how it is spelt."""
    for rule in ("keep", "drop"):
        for name, values in getattr(layout, rule).items():
            wanted = {likeness(value): value for value in values if value}
            for cell in sorted(set(sheet.cells(sheet.column(name))) - set(values)):
                if value := wanted.get(likeness(cell)):
                    yield f"{cell!r} does not match {value!r}; if they are one, add {argument(rule, f'{name}={cell}')}"


def selected(sheet: Sheet, layout: Layout) -> Sheet:
    """The rows that the layout keeps. Only these need to be well formed."""
    for is_kept, rules in ((True, layout.keep), (False, layout.drop)):
        for name, values in rules.items():
            found = zip(sheet.rows, matches(sheet, name, values), strict=True)
            sheet = replace(sheet, rows=[row for row, is_match in found if is_match == is_kept])
    for row in sheet.rows:
        if row.fault:
            raise InputError(f"{sheet.place}, row {row.number}: {row.fault}")
    return sheet


def recoded(sheet: Sheet, recode: Mapping[str, Mapping[str, str]], used: Iterable[int]) -> Sheet:
    """The sheet with its codes replaced, and with `2` for `2.0` in those `used` columns that hold whole numbers."""
    changes = {column: _whole_numbers(sheet.cells(column)) for column in used}
    for name, codes in recode.items():
        if name == "response" and sheet.find(name) is None:  # a table of ratings or of trials need not have one
            continue
        column = sheet.column(name)
        new = {plain(old): text for old, text in codes.items()}
        changes.setdefault(column, {})
        changes[column] |= {cell: new[plain(cell)] for cell in set(sheet.cells(column)) if plain(cell) in new}

    def changed(row: TextRow) -> TextRow:
        cells = list(row.cells)
        for column, new in changes.items():
            cells[column] = new.get(cells[column], cells[column])
        return row._replace(cells=cells)

    return replace(sheet, rows=list(map(changed, sheet.rows))) if any(changes.values()) else sheet


def _whole_numbers(cells: Sequence[str]) -> dict[str, str]:
    decimals = {cell for cell in set(cells) if FRACTION.fullmatch(cell)}
    return {cell: plain(cell) for cell in decimals} if all(map(WHOLE.fullmatch, decimals)) else {}
