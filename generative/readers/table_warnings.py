"""Signs that a table of trials, though readable, is not being read as its author meant."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from itertools import pairwise

from cuewise.generative.designs.notation import unique
from cuewise.generative.errors import InputError, argument
from cuewise.generative.readers import compound_warnings, parse_cells
from cuewise.generative.readers.columns import Columns, Layout, ParsedRow
from cuewise.generative.readers.table_file import Sheet, key

MISSING = ("NA", "N/A", "n/a", "<NA>", "NULL", "null", ".")  # what R, pandas, SQL and SPSS write
OTHER_NAMES = {  # left unread, such a column changes the numbers
    "participant": ("subject", "subj", "ppt", "pid", "id", "subject_id"),
    "stage": ("phase",),
    "options": (),
}


def of_names(
    columns: Columns,
    layout: Layout,
    sequences: dict[str, list[ParsedRow]],
    cues: tuple[str, ...],
    outcomes: tuple[str, ...],
) -> Iterator[str]:
    """The text of each warning that the names in a table deserve."""
    rows = [row for each in sequences.values() for row in each]
    if columns.outcome:  # else the names have been checked against a design
        yield from _odd_outcomes(outcomes)
        if len(columns.cues) == 1 and not layout.letters:
            yield from _odd_cues(rows, cues)
    yield from _lookalikes("stage", unique(row.stage for row in rows))
    yield from _lookalikes("participant", sequences)


def of_file(
    sheet: Sheet, columns: Columns, sequences: dict[str, list[ParsedRow]], outcomes: tuple[str, ...]
) -> Iterator[str]:
    """The text of each warning that the rows and columns of one file deserve."""
    if columns.outcome:
        yield from _empty_outcomes(sheet, columns.outcome[0], outcomes)
    if columns.trial:
        yield from _out_of_order(sheet, columns.trial[0], sequences)
    yield from _unread_columns(sheet, columns)


def _empty_outcomes(sheet: Sheet, column: int, outcomes: tuple[str, ...]) -> Iterator[str]:
    empty = [row for row in sheet.rows if not row.cells[column]]
    if empty and len(outcomes) == 1:
        raise InputError(
            f"{sheet.where(empty[0], column)}: with one outcome, an empty cell is ambiguous; "
            "write - if nothing happened, or ? if there was no feedback"
        )
    if empty:
        count = "1 row has" if len(empty) == 1 else f"{len(empty):,} rows have"
        yield f"{count} an empty outcome, read as ? (no feedback); the first is row {empty[0].number}"


def _lookalikes(kind: str, names: Iterable[str]) -> Iterator[str]:
    """`Rain`, `rain` and `rain.` are three names, which a typist seldom intends."""
    first: dict[str, str] = {}
    for name in names:
        other = first.setdefault(key(unicodedata.normalize("NFKC", name)).rstrip(".,;"), name)
        if other != name:
            yield f"{other!r} and {name!r} are read as different {kind}s; if they are one, spell them alike"
            return


def _odd_outcomes(outcomes: tuple[str, ...]) -> Iterator[str]:
    yield from _lookalikes("outcome", outcomes)
    if set(outcomes) == {"0", "1"} or any(re.fullmatch(parse_cells.DECIMAL, name) for name in outcomes):
        yield (
            f"the outcomes {', '.join(outcomes[:5])} are read as names of categories; "
            "for amounts of one outcome, write US, US(0.5) or -"
        )
    for name in outcomes:
        if name in MISSING:
            yield f"{name!r} is read as the name of an outcome; if it means no feedback, write ?"
        if "." in name and all(part in outcomes for part in name.split(".")):
            yield f"{name!r} is read as the name of one outcome; a table has one outcome per trial"


def _odd_cues(rows: list[ParsedRow], cues: tuple[str, ...]) -> Iterator[str]:
    yield from _lookalikes("cue", cues)
    if set(cues) == {"0", "1"}:
        yield "0 and 1 are read as the names of two cues; for presence and absence, write a name and -"
    for name in cues:
        if name in MISSING:
            yield f"{name!r} is read as the name of a cue; if it means none, leave it out or write -"
    in_compounds = {name for row in rows if len(row.trial.cues) > 1 for name, _ in row.trial.cues}
    alone = [cue for cue in cues if cue not in in_compounds]
    if compound := compound_warnings.hidden_compound(alone, cues, uses_dots=bool(in_compounds)):
        letters = argument("letters", True)
        yield f"{compound!r} is read as one cue; if it is several, join them with dots or use {letters}"


def _out_of_order(sheet: Sheet, column: int, sequences: dict[str, list[ParsedRow]]) -> Iterator[str]:
    """Trial numbers that do not rise betray a sorted file, or several people read as one."""
    written = {row.number: row.cells[column] for row in sheet.rows}
    trial_on = {number: int(cell) for number, cell in written.items() if re.fullmatch("[0-9]{1,9}", cell)}
    for rows in sequences.values():
        for before, after in pairwise(row for row in rows if row.number in trial_on):
            if after.stage == before.stage and trial_on[after.number] <= trial_on[before.number]:
                yield (
                    f"on row {after.number}, trial {trial_on[after.number]} follows trial {trial_on[before.number]}. "
                    "Rows are read in the file's order; "
                    f"sort them, or use {argument('participant')} or {argument('stage')}"
                )
                return


def _unread_columns(sheet: Sheet, columns: Columns) -> Iterator[str]:
    for name in columns.unread(sheet):
        for role, others in OTHER_NAMES.items():
            looks_like = key(name) in others or get_close_matches(key(name), [role], cutoff=0.8)
            if looks_like and not getattr(columns, role):
                yield f"column {name!r} is not read; if it is the {role} column, say so with {argument(role)}"
