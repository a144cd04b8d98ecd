"""Signs that the cues and outcomes of a table, though readable, are not being read as its author meant."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby

from cuewise.generative.designs.notation import NUMBER, UNKNOWN, unique
from cuewise.generative.errors import InputError, argument
from cuewise.generative.readers import cue_warnings, parse_cells
from cuewise.generative.readers.cells import plain, plain_if_whole
from cuewise.generative.readers.columns import ParsedRow, RowsByPerson
from cuewise.generative.readers.layout import Layout
from cuewise.generative.readers.name_warnings import is_no_value, lookalikes, unpadded
from cuewise.generative.readers.table_rows import Rows

OUT_OF_SCOPE = "a task in which the outcome depends on the action, such as a reward task, is out of scope"
REWARDS = r"(?i)(no[ _-]?|un)?(reward(ed)?|punish(ed|ment)?)|(in)?correct|wrong|pay(off|out)|points|acc(uracy)?"
TEST = r"(?i)(?<![a-z])(pre|post|re)?(test|probe)|(?-i:Test)|no.?feedback"
TRANSFER = r"(?i)transfer|generali[sz]ation"  # a test, unless the study has another
FEEDBACK = r"(?i)feedback|(?<![a-z])fb(?![a-z])"  # as a column is named
SWITCHED_OFF = r"(?i)^(0|false|no?|none|off)$"
MOST_STAGES = 20
SURELY_MET = 12  # an outcome that someone should have met this often is not absent by chance


def of_trials(
    rows: Rows, layout: Layout, sequences: RowsByPerson, cues: tuple[str, ...], outcomes: tuple[str, ...]
) -> Iterator[str]:
    """The text of each warning that the trials deserve."""
    if rows.roles["outcome"]:  # else the names have been checked against a design
        yield from cue_warnings.of_cues(rows, layout, cues)
        yield from _taught_tests(rows)
        yield from _merged_numbers(rows, layout)
        if len(rows.roles["outcome"]) > 1:
            yield from _no_outcome_marked(rows)
        else:
            yield from _empty_outcomes(rows, layout, outcomes)
            yield from _odd_outcomes(rows, outcomes)
        if not rows.roles["options"] and not layout.options_by:
            yield from _own_outcomes(sequences)
    yield from lookalikes("stage", unique(row.stage for row in rows.parsed))
    yield from lookalikes("condition", unique(row.condition for row in rows.parsed))
    yield from lookalikes("participant", sequences)
    if rows.parsed[0].place != rows.parsed[-1].place:  # one file may have been through a spreadsheet
        for kind, names in (("cue", cues), ("outcome", outcomes), ("participant", sequences)):
            yield from lookalikes(kind, names, unpadded)


def of_people(rows: Rows, sequences: RowsByPerson, apart: str) -> Iterator[str]:
    """Signs in their stages that two people are taken for one, or one for two. `apart` makes a person of each file."""
    courses = {
        participant: [next(run) for _, run in groupby(sequence, lambda row: (row.stage, row.restart))]
        for participant, sequence in sequences.items()
    }
    returns = {
        participant: [row for row in rest if (row.stage, row.restart) == (first.stage, first.restart)]
        for participant, (first, *rest) in courses.items()
    }
    # A study may well go back to training, but then it does so for everyone, and within a file.
    usual = sorted(map(len, returns.values()))[(len(returns) - 1) // 2]
    for participant, again in returns.items():
        opening = {sequence[0].record for sequence in _by_file(sequences[participant])}
        in_new_file = [row for row in again if row.record in opening]
        if in_new_file or len(again) > 2 * usual:
            row = (in_new_file or again)[0]
            fix = f"use {apart}" if in_new_file else "give it an id of its own"
            yield (
                f"the stages of {participant!r} start again on {rows.where(row)}, and learning carries on; "
                f"if that is another person, or a fresh start, {fix}"
            )
    untaught = [name for name, sequence in sequences.items() if not any(row.trial.results for row in sequence)]
    if rows.named_after_files and 0 < len(untaught) < len(sequences):
        yield (
            f"{untaught[0]!r} is taken for a person, but never gets feedback; if it is part of someone's session, "
            f"say whose with {argument('participant')} or {argument('files')}"
        )


def _by_file(rows: list[ParsedRow]) -> list[list[ParsedRow]]:
    return [list(run) for _, run in groupby(rows, lambda row: row.place)]


def _taught_tests(rows: Rows) -> Iterator[str]:
    """Programs record the correct answer at a test, though they do not show it. Whoever writes ? has seen to that."""
    outcomes = rows.written[rows.roles["outcome"][0]]
    for column, stages in _possible_stages(rows):
        marked = {stage for stage, cell in zip(stages, outcomes, strict=True) if cell == UNKNOWN}
        taught = unique(stage for stage, row in zip(stages, rows.parsed, strict=True) if row.trial.results)
        names = [TEST] if set(stages) - set(taught) else [TEST, TRANSFER]
        if re.search(FEEDBACK, column):
            names.append(SWITCHED_OFF)
        if tests := [each for each in taught if each not in marked and any(re.search(name, each) for name in names)]:
            fix = argument("no_feedback", tests)
            if not rows.roles["stage"]:
                fix = f"{argument('stage', column)} {fix}"
            yield (
                f"the outcomes in {column} {tests[0]!r} are read as feedback, and teach; "
                f"if people did not see them, use {fix}"
            )
            return


def _possible_stages(rows: Rows) -> Iterator[tuple[str, list[str]]]:
    """The column of stages; without one, each column that takes people through several values, a run of each."""
    if rows.roles["stage"]:
        yield rows.roles["stage"][0], [row.stage for row in rows.parsed]
        return
    people = [row.participant for row in rows.parsed]
    for column in rows.unread:
        cells = rows.written.get(column, [""])
        if len(set(cells)) <= MOST_STAGES and all(cells):
            runs = [run for run, _ in groupby(zip(people, cells, strict=True))]
            if len(set(people)) < len(runs) == len(set(runs)):
                yield column, list(map(plain, cells))


def _merged_numbers(rows: Rows, layout: Layout) -> Iterator[str]:
    """One program writes a number in one way, so 1.1 beside 1.10 in a file may be two items."""
    outcome = rows.roles["outcome"] if len(rows.roles["outcome"]) == 1 else ()
    for column in (*rows.roles["cue_names"], *rows.roles["features"], *rows.roles["stage"], *outcome):
        first: dict[tuple[str, str], str] = {}
        for place, cell in unique((row.place, rows.written[column][row.record]) for row in rows.parsed):
            other = first.setdefault((place, plain(cell)), cell)
            if plain_if_whole(other) != plain_if_whole(cell) and not layout.codes(column):
                fix = argument("recode", f"{column}:{max(other, cell, key=len)}=NAME")
                yield f"{other} and {cell} are equal, so they are read as one name; if they are two, use {fix}"
                return


def _odd_outcomes(rows: Rows, outcomes: tuple[str, ...]) -> Iterator[str]:
    (column,) = rows.roles["outcome"]
    yield from lookalikes("outcome", outcomes)
    real = [name for name in outcomes if not is_no_value(name)]
    if _are_amounts(real):
        yield (
            f"the outcomes {', '.join(real[:5])} are read as names of categories; for amounts of one outcome, turn "
            f"them into US, US(0.5) or - with {argument('recode')}. If they are what a response earned: {OUT_OF_SCOPE}"
        )
    elif len(real) > 1 and any(re.fullmatch(REWARDS, name) for name in (column, *real)) and rows.roles["response"]:
        yield f"column {column!r} is read as the category that people predict. If they earned it: {OUT_OF_SCOPE}"
    for name in outcomes:
        if is_no_value(name) and not rows.roles["options"]:
            fix = argument("recode", f"{column}:{name}={UNKNOWN}")
            yield f"{name!r} is read as the name of an outcome; if it means no feedback, use {fix}"
        if "." in name and all(part in outcomes for part in name.split(".")):
            yield f"{name!r} is read as the name of one outcome; this column has one outcome per trial"


def _are_amounts(names: list[str]) -> bool:
    """Categories are numbered 1, 2, 3 or 0, 1, 2; signs, fractions, and 0 beside one number suggest amounts."""
    if not all(re.fullmatch(f"{NUMBER}|{parse_cells.DECIMAL}", name) for name in names):
        return any(re.fullmatch(parse_cells.DECIMAL, name) for name in names)
    return not all(map(str.isdecimal, names)) or (len(names) == 2 and "0" in names)


def _empty_outcomes(rows: Rows, layout: Layout, outcomes: tuple[str, ...]) -> Iterator[str]:
    (column,) = rows.roles["outcome"]
    empty = [row for row in rows.parsed if not row.trial.results and not rows.written[column][row.record]]
    empty = [row for row in empty if row.stage not in map(plain, layout.no_feedback)]
    if not empty or "" in layout.codes(column):
        return
    no_feedback = argument("recode", f"{column}:={UNKNOWN}")
    if len(outcomes) == 1:
        raise InputError(
            f"{empty[0].where}, column {column!r}: with one outcome, an empty cell is "
            f"ambiguous; use {argument('recode', f'{column}:=-')} if nothing happened, or {no_feedback} if there "
            "was no feedback"
        )
    count = "1 row has" if len(empty) == 1 else f"{len(empty):,} rows have"
    yield (
        f"{count} an empty outcome, read as ? (no feedback); the first is {rows.where(empty[0])}. "
        f"If that is right, say so with {no_feedback}"
    )


def _no_outcome_marked(rows: Rows) -> Iterator[str]:
    """With a column for each outcome, zeros are often written at a test too."""
    zeros = [row for row in rows.parsed if row.trial.results and not row.trial.outcomes]
    taught = {row.stage for row in rows.parsed if row.trial.outcomes}
    last = rows.parsed[-1]
    if zeros and (any(row.stage not in taught for row in zeros) or (not rows.roles["stage"] and zeros[-1] is last)):
        yield (
            f"every outcome is 0 on {len(zeros):,} of the rows, such as {rows.where(zeros[-1])}, which teaches that "
            f"nothing happened. If there was no feedback, empty those cells, or name their stage with "
            f"{argument('no_feedback')}"
        )


def _own_outcomes(sequences: RowsByPerson) -> Iterator[str]:
    """People who each have their own keys or labels never meet most of the table's outcomes."""
    stages: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for participant, rows in sequences.items():
        for row in rows:
            stages[row.stage][participant].update(row.trial.outcomes)
    for people in stages.values():
        shares = defaultdict(list)
        for met in people.values():
            for name, count in met.items():
                shares[name].append(count / met.total())
        usual = {name: sum(each) / len(each) for name, each in shares.items()}
        for participant, met in people.items():
            absent = [name for name in usual if name not in met]
            expected = met.total() * sum(usual[name] for name in absent)
            if len(met) > 1 and absent and (expected >= SURELY_MET or sum(usual[name] for name in absent) >= 1):
                yield (
                    f"participant {participant!r} meets only the outcomes {', '.join(met)}, but is taken to choose "
                    f"among all of {', '.join(usual)}; if people have their own, use "
                    f"{argument('options_by', 'participant')}"
                )
                return
