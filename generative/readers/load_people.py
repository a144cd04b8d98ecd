"""Reading people's responses from a table of trials.

>>> import pandas as pd
>>> rows = {"participant": "007", "cues": ["A", "B", "A"], "outcome": ["I", "II", "I"], "response": ["II", "", "I"]}
>>> people = load_people(pd.DataFrame(rows))
>>> people.ids, people.responses.tolist()
(('007',), [[1, -1, 0]])
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cuewise.generative import limits
from cuewise.generative.designs.design import Design, as_trials
from cuewise.generative.designs.notation import NOTHING, US, label, tidy
from cuewise.generative.errors import InputError, argument, at, unknown
from cuewise.generative.people import MISSED, People
from cuewise.generative.readers import parse_cells
from cuewise.generative.readers.columns import Layout, ParsedRow
from cuewise.generative.readers.load_design import load_design
from cuewise.generative.readers.trial_table import Table, read_table
from cuewise.generative.trials import Array, Schedule

if TYPE_CHECKING:
    import pandas as pd


def load_people(
    source: "str | os.PathLike | pd.DataFrame | People",
    *,
    layout: Layout | None = None,
    missing: str | Sequence[str] = (),
    design: str | os.PathLike | Design | None = None,
) -> People:
    """Read people's responses from a table of trials.

    Args:
        source: A CSV, TSV or xlsx file, a folder of them, or a DataFrame.
        layout: Which column is which, if the table does not use cuewise's own names.
        missing: The word, or words, that mark a missed response. An empty cell always does.
        design: For a table without outcomes: the design in which to look them up, by stage and cues.

    Returns:
        Each person's trials and responses, for `fit`. Print it to see what was read.

    Raises:
        InputError: If the table cannot be read. The message names the row and the cause.
    """
    if isinstance(source, People) and not (layout or missing or design):
        return source
    if not isinstance(source, str | os.PathLike) and not hasattr(source, "columns"):
        raise InputError(f"people are read from a file, a folder or a DataFrame, not {type(source).__name__}")
    layout = layout or Layout()
    if design is not None and (layout.outcome or layout.options):
        raise InputError(
            f"{argument('design')} gives the outcomes and which are possible, "
            f"so leave out {argument('outcome')} and {argument('options')}"
        )
    layout = replace(layout, response=layout.response or "response")
    table = read_table(source, layout, None if design is None else load_design(design))

    words = missing if isinstance(missing, list | tuple | set) else [missing]
    responses = _read_responses(table, layout, {tidy(str(word)) for word in words})
    schedules = tuple(_schedule(table, participant) for participant in table.sequences)
    return People(table.name, schedules, responses, table.notes)


def _read_responses(table: Table, layout: Layout, missing: set[str]) -> Array:
    """Everyone's responses (person, trial), as places in `People.answers`."""
    if clash := missing & {*table.outcomes, *(NOTHING if len(table.outcomes) == 1 else ())}:
        raise InputError(f"{table.place}: {clash.pop()!r} is a possible response, so it cannot also mark a missed one")
    longest = max(map(len, table.sequences.values()))
    limits.check_sizes([longest] * len(table.sequences), len(table.cues), len(table.outcomes), table.place)

    responses = np.full((len(table.sequences), longest), MISSED)
    known: dict[tuple[str, tuple[str, ...]], int] = {}
    for person, (participant, rows) in enumerate(table.sequences.items()):
        for trial, row in enumerate(rows):
            if not row.response or row.response in missing:
                continue
            key = (row.response, row.possible)
            if key not in known:
                with at(f"{table.places[participant]}, row {row.number}, column {layout.response!r}"):
                    known[key] = _read_response(row, table.outcomes)
            responses[person, trial] = known[key]
    if (responses == MISSED).all():
        raise InputError(f"{table.place}: no row has a response in the column {layout.response!r}")
    return responses


def _read_response(row: ParsedRow, outcomes: tuple[str, ...]) -> int:
    if len(outcomes) == 1 and row.response in NOTHING:
        return 1  # "nothing happens" comes after the one outcome
    try:
        name = US if row.response == "+" else parse_cells.read_name(row.response)
    except InputError:
        name = row.response
    if name not in row.possible:
        valid = (*row.possible, NOTHING[0]) if len(outcomes) == 1 else row.possible
        raise InputError(
            f"{unknown('response', name, valid)}. If it marks a missed response, say so with {argument('missing')}; "
            "if it could be chosen, list each row's possible outcomes in an options column"
        )
    return outcomes.index(name)


def _schedule(table: Table, participant: str) -> Schedule:
    rows = table.sequences[participant]
    trials = [row.trial for row in rows]
    arrays = as_trials(trials, [row.possible for row in rows], table.cues, table.outcomes)
    # In the table's order of cues, so that `A.B` and `B.A` are counted as one kind of trial.
    order = {name: place for place, name in enumerate(table.cues)}
    labels = {
        cues: label(tuple(sorted(cues, key=lambda cue: order[cue[0]]))) for cues in {each.cues for each in trials}
    }
    stages = tuple(row.stage for row in rows)
    return Schedule(
        arrays, table.cues, table.outcomes, stages, tuple(labels[each.cues] for each in trials), participant
    )
