"""Tables of trials: one row per trial, kept in the order of the file.

    participant,stage,cues,outcome
    007,training,A.X,I
    007,training,B.X,II(0.1)
    007,test,A.B,?

`sheets` turns a file into rows of text, and `records` turns each row into a trial, as a `Layout` directs.
Here the rows become every participant's sequence. The cues and outcomes are those of the whole table,
so they are the same for everyone in it.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from cuewise.generative import limits
from cuewise.generative.designs.design import EVERYONE, Design
from cuewise.generative.designs.notation import quote, tidy, unique
from cuewise.generative.designs.stages import Stage, carry_over, check_inferred
from cuewise.generative.errors import InputError, argument, at, unknown
from cuewise.generative.readers import compound_warnings, table_warnings
from cuewise.generative.readers.columns import Columns, Layout, ParsedRow, find_columns, parse_rows, read_participants
from cuewise.generative.readers.outcomes_from_design import look_up
from cuewise.generative.readers.table_file import SUFFIXES, MissingColumnError, Sheet, read_sheet

MAX_DOUBTS = 12  # the files of a folder tend to share a fault


@dataclass(frozen=True)
class Table:
    """Every sequence in a table of trials."""

    name: str
    place: str
    cues: tuple[str, ...]
    outcomes: tuple[str, ...]
    sequences: Mapping[str, list[ParsedRow]]  # per participant; the parts of an id are joined by /
    notes: tuple[str, ...]
    places: Mapping[str, str]  # per participant: the file that their rows are in

    def design(self, select: str | None = None) -> Design:
        """One participant's sequence, as a design that keeps its order."""
        names = list(self.sequences)
        if select is None and len(names) > 1:
            listed = ", ".join(names[:10]) + (", ..." if len(names) > 10 else "")
            raise InputError(
                f"{self.place}: it holds {len(names)} sequences ({listed}); pick one with {argument('select')}"
            )
        chosen = names[0] if select is None else tidy(str(select))
        if chosen not in names and names == [EVERYONE]:
            raise InputError(
                f"{self.place}: {argument('select')} needs a participant column; name it with {argument('participant')}"
            )
        if chosen not in names:
            raise unknown("participant", chosen, names, self.place)
        runs = groupby(self.sequences[chosen], key=lambda row: (row.stage, row.possible))
        stages = tuple(
            Stage(name, tuple(row.trial for row in run), possible, shuffle=False) for (name, possible), run in runs
        )
        description = "a table of trials" + ("" if chosen == EVERYONE else f", participant {chosen}")
        return Design(self.name, description, self.cues, self.outcomes, {chosen: stages}, notes=self.notes)


class _File(NamedTuple):
    sheet: Sheet
    columns: Columns
    sequences: dict[str, list[ParsedRow]]


def read_table(source: Any, layout: Layout, design: Design | None = None) -> Table:
    """All the trials in `source`: a CSV, TSV or xlsx file, a folder of them, or a DataFrame.

    With a `design`, the outcomes are looked up in it, rather than read.
    """
    is_frame = hasattr(source, "columns")
    is_folder = not is_frame and os.path.isdir(source)  # noqa: PTH112 (unlike Path.is_dir, it never raises)
    files = _read_folder(Path(source), layout, design) if is_folder else [_read_file(source, layout, design)]
    place = str(source) if is_folder else files[0].sheet.place
    columns = files[0].columns
    sequences = {participant: each for file in files for participant, each in file.sequences.items()}
    rows = sorted((row for each in sequences.values() for row in each), key=lambda row: row.number)

    if design:
        cues = design.cues
        outcomes = design.outcomes
    else:
        named_cues = unique(name for row in rows for name, _ in row.trial.cues)
        cues = layout.cues if len(layout.cues) > 1 else named_cues
        outcomes = unique(name for row in rows for name in (*row.possible, *row.trial.outcomes))
    if not cues:
        raise InputError(f"{place}: no row has a cue")
    if not outcomes:
        raise InputError(f"{place}: no row names an outcome; list them in an options column")
    limits.check_sizes([len(each) for each in sequences.values()], len(cues), len(outcomes), place)

    # Warn first: a misspelt name is often why the possible outcomes cannot be inferred.
    doubts = dict.fromkeys(table_warnings.of_names(columns, layout, sequences, cues, outcomes), place)
    for file in files:
        for doubt in table_warnings.of_file(*file, outcomes):
            doubts.setdefault(doubt, file.sheet.place)
    _warn(doubts, place)

    notes = [*unique(note for file in files for note in file.sheet.notes)]
    notes.append(f"Cues: {_listed(cues)}. Outcomes: {_listed(outcomes)}.")
    if design:
        notes.append(f"Outcomes, and which are possible, were looked up in the design {design.name}.")
    elif not columns.options:
        sequences = _infer_possible(sequences, outcomes, place, bool(columns.stage))
        notes.append(_describe_possible(sequences, bool(columns.stage)))
    if unread := unique(name for file in files for name in file.columns.unread(file.sheet)):
        notes.append(f"Columns that were not read: {_listed(unread)}.")
    places = {participant: file.sheet.place for file in files for participant in file.sequences}
    return Table("table" if is_frame else Path(source).stem, place, cues, outcomes, sequences, tuple(notes), places)


def _warn(doubts: dict[str, str], place: str) -> None:
    """Warn of the first few doubts, each with the file that it is about."""
    for doubt, file in list(doubts.items())[:MAX_DOUBTS]:
        compound_warnings.warn(file, doubt)
    if len(doubts) > MAX_DOUBTS:
        compound_warnings.warn(place, f"there are {len(doubts) - MAX_DOUBTS} more such warnings")


def _read_file(source: Any, layout: Layout, design: Design | None) -> _File:
    required = {name: role for name, role in layout.required().items() if not design or role != "outcome"}
    try:
        sheet = read_sheet(source, list(required), layout.sheet, layout.encoding)
    except MissingColumnError as error:
        role = required[error.column]
        fix = f"name the right column with {argument(role)}"
        if role == "outcome" and layout.response:
            fix += f", or a design that holds the outcomes with {argument('design')}"
        raise InputError(f"{error} ({fix})") from None
    columns = find_columns(sheet, layout)
    if design:
        columns = columns._replace(outcome=[], options=[])
    rows = parse_rows(sheet, columns, layout)
    if design:
        rows = look_up(rows, design, sheet.place, bool(columns.stage))
    sequences: dict[str, list[ParsedRow]] = {}
    for participant, row in zip(read_participants(sheet, columns.participant), rows, strict=True):
        sequences.setdefault(participant, []).append(row)
    return _File(sheet, columns, sequences)


def _read_folder(folder: Path, layout: Layout, design: Design | None) -> list[_File]:
    """Every table in the folder. A file without a participant column is one person, who takes its name."""
    hidden = (".", "~$")  # the second is the lock file of an open workbook
    paths = [each for each in sorted(folder.iterdir()) if each.suffix.lower() in SUFFIXES and each.is_file()]
    files: list[_File] = []
    homes: dict[str, Path] = {}
    total_rows = 0
    for path in (each for each in paths if not each.name.startswith(hidden)):
        file = _read_file(path, layout, design)
        if not file.columns.participant:
            file = file._replace(sequences={path.stem: file.sequences[EVERYONE]})
        for participant in file.sequences:
            if homes.setdefault(participant, path) != path:
                raise InputError(
                    f"participant {participant!r} is in both {homes[participant]} and {path}. Remove a copy; or, if "
                    f"these are separate sequences, add the column that tells them apart to {argument('participant')}"
                )
        for role in ("stage", "options"):
            if files and bool(getattr(file.columns, role)) != bool(getattr(files[0].columns, role)):
                raise InputError(f"only one of {files[0].sheet.place} and {path} has a column called {role}")
        total_rows += len(file.sheet.rows)
        limits.check(total_rows, limits.ROWS, "rows or more", str(folder))
        files.append(file)
    if not files:
        raise InputError(f"{folder}: this folder holds no CSV, TSV or xlsx file")
    return files


def _infer_possible(
    sequences: dict[str, list[ParsedRow]], outcomes: tuple[str, ...], place: str, has_stages: bool
) -> dict[str, list[ParsedRow]]:
    """A stage's possible outcomes are those named in it, for any participant."""
    seen: dict[str, set[str]] = {}
    for rows in sequences.values():
        for row in rows:
            seen.setdefault(row.stage, set()).update(row.trial.outcomes)
    named = {stage: tuple(name for name in outcomes if name in names) for stage, names in seen.items()}
    for stage, names in named.items():
        with at(f"{place}, stage {stage!r}" if has_stages else place):
            check_inferred(names, outcomes, "add a column called options, with the outcomes joined by dots")
    complete = {}
    for participant, rows in sequences.items():
        possible = carry_over([named[row.stage] for row in rows])
        if not possible[0] and len(outcomes) > 1:
            raise InputError(f"{place}: no stage of {participant!r} names an outcome; add an options column")
        complete[participant] = [
            row._replace(possible=names or outcomes) for row, names in zip(rows, possible, strict=True)
        ]
    return complete


def _describe_possible(sequences: dict[str, list[ParsedRow]], has_stages: bool) -> str:
    pairs = unique((row.stage, row.possible) for rows in sequences.values() for row in rows)
    if not has_stages:
        return f"Possible outcomes, inferred for the whole table (it has no stages): {_listed(pairs[0][1])}."
    each = "; ".join(f"{stage}: {_listed(possible)}" for stage, possible in pairs[:30])
    return f"Possible outcomes, inferred for each stage: {each}{'; ...' if len(pairs) > 30 else '.'}"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(quote, names))
