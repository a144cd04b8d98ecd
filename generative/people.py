"""People's data: the trials that each person saw, and what they answered.

>>> import pandas as pd
>>> rows = {"participant": "007", "cues": ["A", "B", "A"], "outcome": ["I", "II", "I"], "response": ["II", "", "I"]}
>>> people = load_people(pd.DataFrame(rows))
>>> people.ids, people.responses.tolist()
(('007',), [[1, -1, 0]])
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING

import numpy as np

from cuewise.generative import cells, limits
from cuewise.generative.design import Design, as_trials
from cuewise.generative.errors import InputError, at, unknown
from cuewise.generative.loading import load_design
from cuewise.generative.notation import NOTHING, US, label, tidy
from cuewise.generative.records import Layout, Record
from cuewise.generative.tables import Table, read_table
from cuewise.generative.trials import Array, Schedule, Trials, stack

if TYPE_CHECKING:
    import pandas as pd

MISSED = -1


@dataclass(frozen=True, eq=False, repr=False)
class People:
    """Make one with `load_people`."""

    name: str
    schedules: tuple[Schedule, ...]  # one for each sequence; its `group` is the participant
    responses: Array  # (person, trial): a place in `answers`; MISSED if there was none, and past a sequence's end
    notes: tuple[str, ...] = ()

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(each.group for each in self.schedules)

    @property
    def answers(self) -> tuple[str, ...]:
        """The outcomes, and then "nothing happens", which is an answer only where there is one outcome."""
        return (*self.schedules[0].outcomes, NOTHING[0])

    @cached_property
    def trials(self) -> Trials:
        """Everyone's trials (person, trial, ...), padded to one length."""
        return stack([each.trials for each in self.schedules])

    @property
    def digest(self) -> str:
        """Tells whether two fits were made to the same data."""
        return sha256(b"".join(part.tobytes() for part in (*self.trials, self.responses))).hexdigest()[:16]

    def __str__(self) -> str:
        lengths, answered = [len(each) for each in self.schedules], int((self.responses != MISSED).sum())
        each = f"{min(lengths):,}" + (f" to {max(lengths):,}" if max(lengths) > min(lengths) else "")
        return "\n".join(
            [
                f"{self.name}: {len(lengths):,} {'person' if len(lengths) == 1 else 'people'}, {sum(lengths):,} trials "
                f"({each} each), {answered:,} responses, {sum(lengths) - answered:,} missed.",
                *self.notes,
            ]
        )

    __repr__ = __str__


def load_people(
    source: "str | os.PathLike | pd.DataFrame | People",
    *,
    layout: Layout | None = None,
    missing: str | Sequence[str] = (),
    design: str | os.PathLike | Design | None = None,
) -> People:
    """People's responses, from a table of trials (CSV, TSV, xlsx or a DataFrame) or a folder of them.

    `layout` says which column is which. `missing` is the word, or words, for a missed response; an empty cell
    is always one. If the table has no outcomes, they are looked up in `design`, by stage and cues.
    """
    if isinstance(source, People) and not (layout or missing or design):
        return source
    if not isinstance(source, str | os.PathLike) and not hasattr(source, "columns"):
        raise InputError(f"people are read from a file, a folder or a DataFrame, not {type(source).__name__}")
    layout = layout or Layout()
    if design is not None and (layout.outcome or layout.options):
        raise InputError("--design gives the outcomes and which are possible, so leave out --outcome and --options")
    layout = replace(layout, response=layout.response or "response")
    table = read_table(source, layout, None if design is None else load_design(design))

    words = {tidy(str(word)) for word in (missing if isinstance(missing, list | tuple | set) else [missing])}
    if clash := words & {*table.outcomes, *(NOTHING if len(table.outcomes) == 1 else ())}:
        raise InputError(f"{table.place}: {clash.pop()!r} is a possible response, so it cannot also mark a missed one")
    longest = max(map(len, table.sequences.values()))
    limits.check_sizes([longest] * len(table.sequences), len(table.cues), len(table.outcomes), table.place)
    responses = np.full((len(table.sequences), longest), MISSED)
    known: dict[tuple[str, tuple[str, ...]], int] = {}
    for row, (participant, records) in zip(responses, table.sequences.items(), strict=True):
        for index, record in enumerate(records):
            if record.response and record.response not in words:
                if (key := (record.response, record.possible)) not in known:
                    with at(f"{table.places[participant]}, row {record.row}, column {layout.response!r}"):
                        known[key] = _read_response(record, table.outcomes)
                row[index] = known[key]
    if (responses == MISSED).all():
        raise InputError(f"{table.place}: no row has a response in the column {layout.response!r}")
    return People(table.name, tuple(_schedule(table, each) for each in table.sequences), responses, table.notes)


def _read_response(record: Record, outcomes: tuple[str, ...]) -> int:
    if len(outcomes) == 1 and record.response in NOTHING:
        return 1
    try:
        name = US if record.response == "+" else cells.read_name(record.response)
    except InputError:
        name = record.response
    if name not in record.possible:
        valid = (*record.possible, *NOTHING[: len(outcomes) == 1])
        raise InputError(
            f"{unknown('response', name, valid)}. If it marks a missed response, say so with --missing; "
            "if it could be chosen, list each row's possible outcomes in an options column"
        )
    return outcomes.index(name)


def _schedule(table: Table, participant: str) -> Schedule:
    records = table.sequences[participant]
    trials = [record.trial for record in records]
    arrays = as_trials(trials, [record.possible for record in records], table.cues, table.outcomes)
    # In the table's order of cues, so that `A.B` and `B.A` are counted as one kind of trial.
    order = {name: place for place, name in enumerate(table.cues)}
    labels = {
        cues: label(tuple(sorted(cues, key=lambda cue: order[cue[0]]))) for cues in {each.cues for each in trials}
    }
    stages = tuple(record.stage for record in records)
    return Schedule(
        arrays, table.cues, table.outcomes, stages, tuple(labels[each.cues] for each in trials), participant
    )
