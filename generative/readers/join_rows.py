"""One row for each trial: passing over rows that say nothing of any, and joining those that each hold a part of one."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from cuewise.generative.errors import InputError, argument
from cuewise.generative.readers import select_rows
from cuewise.generative.readers.cells import plain
from cuewise.generative.readers.columns import Columns
from cuewise.generative.readers.layout import Layout
from cuewise.generative.readers.table_file import Sheet, TextRow

DIRECTIONS = ("next", "previous")
NEAR = 2  # rows, within which the other parts of a trial lie
FEWEST = 3  # rows without cues, to take them for a pattern


class Part(NamedTuple):
    """A row, and what it says: in each column, the recoded cell, or nothing if it is empty before or after that."""

    row: TextRow
    says: Sequence[str]

    def has(self, columns: list[int]) -> bool:
        return any(self.says[column] for column in columns)


def row_for_each_trial(sheet: Sheet, columns: Columns, layout: Layout) -> tuple[Sheet, int]:
    """The trials, as they were written, and the number of rows that were passed over."""
    clean = select_rows.recoded(sheet, layout.recode)
    every = (
        Part(old, old.cells if old is new else [was and now for was, now in zip(old.cells, new.cells, strict=True)])
        for old, new in zip(sheet.rows, clean.rows, strict=True)
    )
    telling = columns.stimuli + columns.outcome + columns.answers
    parts = [part for part in every if part.has(telling)]
    blank = len(sheet.rows) - len(parts)
    if not layout.join_rows:
        _refuse_split(sheet, parts, columns)
        return replace(sheet, rows=[part.row for part in parts]), blank
    if layout.join_rows in DIRECTIONS:
        trials = _around_cues(sheet, parts, columns, layout.join_rows)
    else:
        trials = _by_value(sheet, parts, columns, sheet.column(layout.join_rows))
    return replace(sheet, rows=[_joined(sheet, trial, columns) for trial in trials]), blank


def _refuse_split(sheet: Sheet, parts: list[Part], columns: Columns) -> None:
    """Responses, or outcomes, that come without cues, each beside cues that come without them."""
    cued = [part.has(columns.stimuli) for part in parts]
    for what, holding in (("a response", columns.answers), ("an outcome", columns.outcome)):
        strays = [index for index, part in enumerate(parts) if not cued[index] and part.has(holding)]
        lacking = {index for index, part in enumerate(parts) if cued[index] and not part.has(holding)}
        beside = [index for index in strays if lacking.intersection(range(index - NEAR, index + NEAR + 1))]
        if len(beside) >= max(FEWEST, 0.9 * len(strays)):
            raise InputError(
                f"{sheet.place}, row {parts[beside[0]].row.number}: it has {what} but no cues, which are on another "
                f"row. {_directions(parts, columns)}; or give {argument('join_rows')} a column whose value the rows "
                "of a trial share"
            )


def _directions(parts: list[Part], columns: Columns) -> str:
    """Advice on which way to join. A person's first row has no previous one, and their last no next."""
    people = [list(rows) for _, rows in groupby(parts, lambda part: [part.says[each] for each in columns.participant])]
    can_join = {
        "next": all(rows[-1].has(columns.stimuli) for rows in people),
        "previous": all(rows[0].has(columns.stimuli) for rows in people),
    }
    directions = [direction for direction in DIRECTIONS if can_join[direction]] or DIRECTIONS
    return "If " + "; if ".join(
        f"such rows belong to the {direction} row with cues, use {argument('join_rows', direction)}"
        for direction in directions
    )


def _around_cues(sheet: Sheet, parts: list[Part], columns: Columns, direction: str) -> list[list[Part]]:
    """Each row with cues, and the rows without any that come just after it or, for "next", just before."""
    step = -1 if direction == "next" else 1
    trials: list[list[Part]] = []
    for part in parts[::step]:
        if part.has(columns.stimuli):
            trials.append([part])
        elif trials and not any(_differ([trials[-1][0], part], column) for column in columns.participant):
            trials[-1].append(part)
        else:
            raise InputError(
                f"{sheet.place}, row {part.row.number}: this person has no {direction} row with cues to join it to. "
                f"Check {argument('join_rows')}; if the trial was never finished, delete the row"
            )
    return [trial[::step] for trial in trials[::step]]


def _by_value(sheet: Sheet, parts: list[Part], columns: Columns, column: int) -> list[list[Part]]:
    """Each run of a person's rows that have one value in the column."""
    for part in parts:
        if not part.says[column]:
            raise InputError(
                f"{sheet.where(part.row, column)}: the cell is empty, so the row's trial is unknown. To join it to "
                f"the next or the previous row with cues, give that word to {argument('join_rows')}"
            )
    shared = [*columns.participant, column]
    return [list(run) for _, run in groupby(parts, lambda part: [part.says[each] for each in shared])]


def _differ(parts: list[Part], column: int) -> bool:
    return len({plain(part.says[column]) for part in parts} - {""}) > 1


def _joined(sheet: Sheet, trial: list[Part], columns: Columns) -> TextRow:
    """One row with all that these say. In a column that is not read, the row with the response has the last word."""
    for column in sorted(columns.used - {*columns.trial, *columns.sort_by}):
        if _differ(trial, column):
            one, other, *_ = dict.fromkeys(filter(None, (part.says[column] for part in trial)))
            raise InputError(
                f"{sheet.where(trial[0].row, column)}: the rows of this trial hold both {one!r} and {other!r}. Leave "
                f"out the rows that do not count with {argument('drop')}, or empty the cell with {argument('recode')}"
            )
    ranked = sorted(trial, key=lambda part: not part.has(columns.answers))
    cells = [
        next((part.row.cells[column] for part in ranked if part.says[column]), ranked[0].row.cells[column])
        for column in range(len(sheet.header))
    ]
    return TextRow(trial[0].row.number, cells)
