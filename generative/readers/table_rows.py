"""Every row of a file, a folder or a DataFrame that is a trial: understood, and also as it was written."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from cuewise.generative import limits
from cuewise.generative.designs.design import Design
from cuewise.generative.designs.notation import unique
from cuewise.generative.errors import InputError, argument
from cuewise.generative.readers import select_rows, table_folder
from cuewise.generative.readers.columns import Columns, ParsedRow, find_columns, parse_rows
from cuewise.generative.readers.layout import Layout
from cuewise.generative.readers.outcomes_from_design import look_up
from cuewise.generative.readers.table_file import MissingColumnError, Sheet, key, read_sheet


class Rows(NamedTuple):
    """The trials of all the files, one file after another."""

    place: str
    parsed: list[ParsedRow]
    written: dict[str, list[str]]  # every column, by name, before any recoding
    roles: dict[str, tuple[str, ...]]  # the names of the columns that have each role
    unread: tuple[str, ...]
    named_after_files: bool  # whether people are, for want of a participant column
    notes: list[str]
    doubts: list[str]

    def where(self, row: ParsedRow) -> str:
        """A row's number, with its file if the table has several."""
        return f"row {row.number}" + f" of {Path(row.place).name}" * (row.place != self.place)


class _File(NamedTuple):
    sheet: Sheet
    columns: Columns
    rows: list[ParsedRow]


def read_rows(source: Any, layout: Layout, design: Design | None) -> Rows:
    """With a `design`, the outcomes are looked up in it, rather than read."""
    is_folder = not hasattr(source, "columns") and os.path.isdir(source)  # noqa: PTH112 (Path.is_dir can raise)
    paths, notes = table_folder.tables_in(Path(source)) if is_folder else ([source], [])
    files: list[_File] = []
    parsed: list[ParsedRow] = []
    found: set[tuple[str, str]] = set()
    doubts: list[str] = []
    counts: Counter[str] = Counter()
    place = str(source)
    for path in paths:
        if is_folder and path.name in layout.drop.get(table_folder.FILE, ()):  # unopened, as it may be broken
            found.add((table_folder.FILE, path.name))
            continue
        sheet = _read_sheet(path, layout, design, is_folder)
        place = place if is_folder else sheet.place
        if is_folder:
            counts["unnamed"] += not layout.participant and sheet.find("participant") is None
            sheet = _with_file_name(sheet, path, layout)
        found.update(select_rows.values_found(sheet, layout))
        doubts += select_rows.near_misses(sheet, layout)
        kept = select_rows.selected(sheet, layout)
        file = _parse(kept, layout, design, len(parsed))
        counts["left out"] += len(sheet.rows) - len(kept.rows)
        counts["blank"] += len(kept.rows) - len(file.rows)
        files += [file] if file.rows else []
        parsed += file.rows
        limits.check(len(parsed), limits.ROWS, "rows or more", place)

    doubts += [
        f"no row has {value!r} in the column {name!r}; check the spelling in {argument(rule)}"
        for rule in ("keep", "drop")
        for name, values in getattr(layout, rule).items()
        for value in values
        if value and (name, value) not in found
    ]
    if not files:
        raise InputError(f"{place}: " + "; ".join(["no row is left that holds a trial", *doubts]))
    notes += unique(note for file in files for note in file.sheet.notes)
    if counts["left out"]:
        notes.append(f"Rows that were left out as asked: {counts['left out']:,}.")
    if counts["blank"]:
        notes.append(f"Rows that were skipped, as they have no cues, outcome or response: {counts['blank']:,}.")
    unread = unique(name for file in files for name in file.columns.unread(file.sheet))
    unread = tuple(name for name in unread if not (is_folder and name == table_folder.FILE))
    return Rows(place, parsed, _written(files), _roles(files), unread, counts["unnamed"] > 0, notes, doubts)


def _read_sheet(source: Any, layout: Layout, design: Design | None, in_folder: bool) -> Sheet:
    required = {name: role for name, role in layout.required().items() if not design or role != "outcome"}
    if in_folder:
        required.pop(table_folder.FILE, None)
    try:
        return read_sheet(source, list(required), layout.sheet, layout.encoding)
    except MissingColumnError as error:
        role = required[error.column]
        fix = f"name the right column with {argument(role)}"
        if role == "cues":
            fix += f" or {argument('cue_names')}; the table needs a row for each trial, not for each person"
        if role == "outcome" and (layout.response or layout.rating):
            fix += f", or a design that holds the outcomes with {argument('design')}"
        if role == "response" and not layout.rating:
            fix += f", or a column of ratings with {argument('rating')}"
        if in_folder:
            fix += f"; or leave this file out with {argument('drop', f'{table_folder.FILE}={source.name}')}"
        raise MissingColumnError(f"{error} ({fix})", error.column) from None


def _with_file_name(sheet: Sheet, path: Path, layout: Layout) -> Sheet:
    """A file of a folder gains a column with its name. Without a participant column, it is one person of that name."""
    offered = {table_folder.FILE: path.name} | ({} if layout.participant else {"participant": path.stem})
    added = {name: cell for name, cell in offered.items() if sheet.find(name) is None}
    rows = [row._replace(cells=[*row.cells, *added.values()]) for row in sheet.rows]
    return replace(sheet, header=[*sheet.header, *added], rows=rows)


def _parse(sheet: Sheet, layout: Layout, design: Design | None, first: int) -> _File:
    columns = find_columns(sheet, layout)
    if design:
        columns = columns._replace(outcome=[], options=[])
    clean = select_rows.recoded(sheet, layout.recode, columns.used)

    # Instructions and pauses leave rows that say nothing of any trial.
    telling = columns.cues + columns.cue_names + columns.outcome + columns.response + columns.rating
    both = enumerate(zip(sheet.rows, clean.rows, strict=True))
    trials = [index for index, (old, new) in both if any(old.cells[each] and new.cells[each] for each in telling)]
    sheet, clean = (replace(each, rows=[each.rows[index] for index in trials]) for each in (sheet, clean))

    rows = parse_rows(clean, sheet, columns, layout, first)
    if design:
        rows = look_up(rows, design, sheet.place, bool(columns.stage))
    return _File(sheet, columns, rows)


def _roles(files: list[_File]) -> dict[str, tuple[str, ...]]:
    first = files[0]
    for file in files:
        for role in ("stage", "options", "rated"):
            if bool(getattr(file.columns, role)) != bool(getattr(first.columns, role)):
                raise InputError(f"only one of {first.sheet.place} and {file.sheet.place} has a column called {role}")
    return {role: tuple(first.sheet.header[each] for each in own) for role, own in first.columns._asdict().items()}


def _written(files: list[_File]) -> dict[str, list[str]]:
    """The columns of all the files, joined by name. Where a file lacks one, its cells are empty."""
    total = sum(len(file.rows) for file in files)
    spelling: dict[str, str] = {}
    columns: dict[str, list[str]] = {}
    for sheet, _, rows in files:
        taken: set[str] = set()
        every = zip(*(row.cells for row in sheet.rows), strict=True)
        for number, (heading, cells) in enumerate(zip(sheet.header, every, strict=True), 1):
            if not heading and not any(cells):
                continue
            name = spelling.setdefault(key(heading), heading)
            if not name or name in taken:
                name = heading if heading and heading not in taken else f"{heading} (column {number})".strip()
            taken.add(name)
            if name not in columns:
                columns[name] = [""] * total
            columns[name][rows[0].record : rows[-1].record + 1] = cells
    return columns
