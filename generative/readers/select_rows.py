"""The first steps with a sheet: leaving out the rows that are not trials, and replacing its codes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from cuewise.generative.errors import InputError, argument
from cuewise.generative.readers.cells import plain, plain_if_whole, unlabelled
from cuewise.generative.readers.layout import Layout
from cuewise.generative.readers.name_warnings import likeness
from cuewise.generative.readers.table_file import Sheet, TextRow


def _meant(sheet: Sheet, column: int, values: Iterable[str]) -> dict[str, str]:
    """The value that each cell of a column answers to, if any: by its text, an equal number, or its label's code."""
    cells = set(sheet.cells(column))
    exact = {plain_if_whole(value): value for value in values}
    equal = {plain(value): value for value in exact.values() if value not in cells}  # 1.10 may be meant apart from 1.1
    meant = {}
    for cell in cells:
        for known, spelling in ((equal, plain(unlabelled(cell))), (exact, plain_if_whole(cell))):
            if spelling in known:
                meant[cell] = known[spelling]
    return meant


def matches(sheet: Sheet, name: str, values: Iterable[str]) -> list[bool]:
    """Whether each row has one of these values in the column of this name."""
    column = sheet.column(name)
    meant = _meant(sheet, column, values)
    return [row.cells[column] in meant for row in sheet.rows]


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
            marked = zip(sheet.rows, matches(sheet, name, values), strict=True)
            sheet = replace(sheet, rows=[row for row, is_match in marked if is_match == is_kept])
    for row in sheet.rows:
        if row.fault:
            raise InputError(f"{sheet.place}, row {row.number}: {row.fault}")
    return sheet


def recoded(sheet: Sheet, recode: Mapping[str, Mapping[str, str]]) -> Sheet:
    """The sheet with its codes replaced."""
    changes: dict[int, dict[str, str]] = {}
    for name, codes in recode.items():
        if name == "response" and sheet.find(name) is None:  # a table of ratings or of trials need not have one
            continue
        column = sheet.column(name)
        changes.setdefault(column, {}).update({cell: codes[old] for cell, old in _meant(sheet, column, codes).items()})

    def changed(row: TextRow) -> TextRow:
        cells = list(row.cells)
        for column, new in changes.items():
            cells[column] = new.get(cells[column], cells[column])
        return row._replace(cells=cells)

    return replace(sheet, rows=list(map(changed, sheet.rows))) if any(changes.values()) else sheet
