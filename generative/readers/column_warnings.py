"""Signs, in the columns that have no role, that a table's rows are not each person's trials in order.

A column can betray this by its name or, whatever it is called, by the pattern of its values.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import pairwise

import numpy as np

from cuewise.generative.errors import argument
from cuewise.generative.readers.columns import ParsedRow, RowsByPerson
from cuewise.generative.readers.name_warnings import is_no_value
from cuewise.generative.readers.table_file import key
from cuewise.generative.readers.table_rows import Rows
from cuewise.generative.trials import Array

# Names are matched in lower case, without spaces or punctuation.
NUMBERED = "(id|pid|no|nr|n|num|number|code|name|index|idx|count|counter|publicid|privateid)?"
PERSON = f"(participant|subject|subj|sub|ppt|pp|p|s|vp|person|user|worker|prolific|respondent|animal|rat){NUMBERED}"
COUNTER = f"(trial|trl){NUMBERED}|ntrial|.*thisn|order"
CLOCK = "timeelapsed|elapsedtime"  # since the session began
WITHIN_A_PERSON = (
    "block|phase|stage|sess|run|part$|rep|cycle|epoch|round|day|cond|task|type|loop|display|context|trial|^line$"
    "|feedback|fb"
)
LONG_RUN = 8  # rows, which few people have less of
ENOUGH = 20  # pairs of neighbouring rows, to tell a pattern from chance


class Order:
    """The rows in the order in which they are learned, and what each shares with the one before it."""

    def __init__(self, sequences: RowsByPerson) -> None:
        self.rows = [row for rows in sequences.values() for row in rows]
        self.indices = [row.record for row in self.rows]
        self.people = [row.participant for row in self.rows]
        self.same_file = _repeats([(row.participant, row.place, row.restart) for row in self.rows])
        self.same_stretch = _repeats([(row.participant, row.place, row.stage, row.restart) for row in self.rows])
        self.same_cues = _repeats([row.trial.cues for row in self.rows])


def _repeats(values: Sequence[object]) -> Array:
    return np.array([one == other for one, other in pairwise(values)], bool)


def _squashed(name: str) -> str:
    return re.sub(r"[\W_]", "", key(name))


def of_columns(rows: Rows, sequences: RowsByPerson) -> Iterator[str]:
    """The first warning of each kind that these columns deserve."""
    order = Order(sequences)
    names = [name for name in (*rows.roles["trial"], *rows.unread) if name in rows.written]
    columns = {name: [rows.written[name][index] for index in order.indices] for name in names}
    varying = {name: cells for name, cells in columns.items() if len(set(cells) - {""}) > 1}
    by_likeness = sorted(varying, key=lambda name: not re.fullmatch(PERSON, _squashed(name)))
    for check in (_holds_people, _has_another_role, _is_out_of_order):
        for name in by_likeness:
            if doubt := check(name, varying[name], order, rows):
                yield doubt
                break


def _holds_people(name: str, cells: list[str], order: Order, rows: Rows) -> str:
    if rows.roles["participant"] and not rows.named_after_files:
        return ""
    distinct = len(set(cells))
    likeness = re.fullmatch(PERSON, _squashed(name)) or get_close_matches(key(name), ["participant"], cutoff=0.8)
    is_named = bool(likeness) and len(_squashed(name)) > 1
    is_named |= _squashed(name) == "id" and 2 * distinct <= len(cells)
    if is_named:
        is_suspect = not distinct == len(set(order.people)) == len(set(zip(cells, order.people, strict=True)))
    else:  # one long run of rows for each value, which the stages do not explain
        has_gaps = any(not cell or is_no_value(cell) for cell in set(cells))
        if rows.named_after_files or has_gaps or re.search(WITHIN_A_PERSON, key(name)):
            return ""
        changes = ~_repeats(cells)
        is_suspect = changes.sum() + 1 == distinct <= len(cells) / LONG_RUN
        is_suspect &= sorted(Counter(cells).values())[-2] >= LONG_RUN
        is_suspect &= _all_meet_the_first_stage(order.rows, cells)
    if not is_suspect:
        return ""
    taken_for = "each file is taken for one person" if rows.named_after_files else "all rows are taken for one person"
    return (
        f"column {name!r} is not read, so {taken_for}; if it is the participant column, "
        f"say so with {argument('participant', name)}"
    )


def _all_meet_the_first_stage(rows: list[ParsedRow], cells: list[str]) -> bool:
    return {cell for row, cell in zip(rows, cells, strict=True) if row.stage == rows[0].stage} == set(cells)


def _has_another_role(name: str, cells: list[str], order: Order, rows: Rows) -> str:
    for role, others in {"stage": ("phase",), "options": ()}.items():
        if not rows.roles[role] and (key(name) in others or get_close_matches(key(name), [role], cutoff=0.8)):
            return f"column {name!r} is not read; if it is the {role} column, say so with {argument(role, name)}"
    return ""


def _is_out_of_order(name: str, cells: list[str], order: Order, rows: Rows) -> str:
    """A counter or a clock that does not rise betrays a sorted file, or several rows for each trial."""
    try:
        values = np.array([cell.replace(",", ".") or "nan" for cell in cells], float)
    except ValueError:
        return ""
    is_clock = re.fullmatch(CLOCK, _squashed(name))
    with np.errstate(invalid="ignore"):
        steps = np.where(order.same_file if is_clock else order.same_stretch, np.diff(values), np.nan)
    falls = steps < 0
    ties = steps == 0
    pairs = np.isfinite(steps).sum()

    if re.fullmatch(COUNTER, _squashed(name)) and pairs - ties.sum() >= min(pairs / 8, 2):
        if ties.any() and order.same_cues[ties].all():
            row = order.rows[ties.argmax() + 1]
            return (
                f"{name} {cells[ties.argmax()]} has several rows, as on {rows.where(row)}, and each is read as a "
                f"trial that teaches; pick one row for each trial with {argument('keep', 'COLUMN=VALUE')}, or join "
                f"them with {argument('join_rows', name)}"
            )
        if _squashed(name).endswith("id"):  # it may say which trial this is, rather than when
            falls &= _looks_sorted(falls, ties, pairs, values, order)
        elif name not in rows.roles["trial"]:  # a counter may start again in each block
            falls &= values[1:] > np.nanmin(values)
    elif not is_clock:
        falls &= _looks_sorted(falls, ties, pairs, values, order)
    if not falls.any() or rows.roles["sort_by"]:
        return ""

    first = falls.argmax()
    if is_clock and not _looks_sorted(falls, ties, pairs, values, order):
        fix = f"if another person starts there, give each an id, and name its column with {argument('participant')}"
    elif len(set(zip(order.people, cells, strict=True))) == len(cells):
        fix = f"if it gives the order of trials, use {argument('sort_by', name)}"
    else:
        fix = f"sort them, or say what starts again with {argument('participant')} or {argument('stage')}"
    return (
        f"on {rows.where(order.rows[first + 1])}, {name} {cells[first + 1]} follows {name} {cells[first]}. "
        f"Rows are learned in the file's order; {fix}"
    )


def _looks_sorted(falls: Array, ties: Array, pairs: int, values: Array, order: Order) -> bool:
    """Whether the values rise within long runs of one stimulus, and fall back, into the same span, between runs."""
    is_grouped = pairs >= ENOUGH and order.same_cues[order.same_stretch].mean() > 0.7
    rises_in_runs = not ties.any() and falls.sum() <= pairs / 4 and not (falls & order.same_cues).any()
    return bool(is_grouped and rises_in_runs and len(set(zip(order.people, values, strict=True))) == len(values))
