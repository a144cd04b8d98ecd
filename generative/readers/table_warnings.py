"""Signs that the cues and outcomes of a table, though readable, are not being read as its author meant."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import groupby

from cuewise.generative.designs.notation import NUMBER, UNKNOWN, Amounts, unique
from cuewise.generative.errors import InputError, argument
from cuewise.generative.readers import compound_warnings, parse_cells
from cuewise.generative.readers.cells import plain, plain_if_whole
from cuewise.generative.readers.columns import ParsedRow
from cuewise.generative.readers.layout import Layout
from cuewise.generative.readers.name_warnings import file_extension, is_no_value, lookalikes
from cuewise.generative.readers.table_file import key
from cuewise.generative.readers.table_rows import Rows

OUT_OF_SCOPE = "a task in which the outcome depends on the action, such as a reward task, is out of scope"
REWARDS = r"(?i)(no[ _-]?|un)?(reward(ed)?|punish(ed|ment)?)|(in)?correct|wrong|pay(off|out)|points|acc(uracy)?"
TEST = r"(?i)(?<![a-z])(pre|post|re)?(test|probe)|(?-i:Test)|no.?feedback"
TRANSFER = r"(?i)transfer|generali[sz]ation"  # a test, unless the study has another
SURELY_MET = 12  # an outcome that someone should have met this often is not absent by chance

type Sequences = Mapping[str, list[ParsedRow]]


def of_trials(
    rows: Rows, layout: Layout, sequences: Sequences, cues: tuple[str, ...], outcomes: tuple[str, ...]
) -> Iterator[str]:
    """The text of each warning that the trials deserve."""
    if rows.roles["outcome"]:  # else the names have been checked against a design
        yield from _odd_cues(rows, layout, cues)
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


def of_people(rows: Rows, sequences: Sequences, apart: str) -> Iterator[str]:
    """Signs in their stages that two people are taken for one, or one for two. `apart` makes a person of each file."""
    courses = {
        participant: [next(run) for _, run in groupby(own, lambda row: (row.stage, row.restart))]
        for participant, own in sequences.items()
    }
    returns = {
        participant: [row for row in rest if (row.stage, row.restart) == (first.stage, first.restart)]
        for participant, (first, *rest) in courses.items()
    }
    # A study may well go back to training, but then it does so for everyone, and within a file.
    usual = sorted(map(len, returns.values()))[(len(returns) - 1) // 2]
    for participant, again in returns.items():
        opening = {own[0].record for own in _by_file(sequences[participant])}
        in_new_file = [row for row in again if row.record in opening]
        if in_new_file or len(again) > 2 * usual:
            row = (in_new_file or again)[0]
            fix = f"use {apart}" if in_new_file else "give it an id of its own"
            yield (
                f"the stages of {participant!r} start again on {rows.where(row)}, and learning carries on; "
                f"if that is another person, or a fresh start, {fix}"
            )
    untaught = [name for name, own in sequences.items() if not any(row.trial.results for row in own)]
    if rows.named_after_files and 0 < len(untaught) < len(sequences):
        yield (
            f"{untaught[0]!r} is taken for a person, but never gets feedback; if it is part of someone's session, "
            f"say whose with {argument('participant')} or {argument('files')}"
        )


def _by_file(rows: list[ParsedRow]) -> list[list[ParsedRow]]:
    return [list(own) for _, own in groupby(rows, lambda row: row.place)]


def _taught_tests(rows: Rows) -> Iterator[str]:
    """Programs record the correct answer at a test, though they do not show it. Whoever writes ? has seen to that."""
    cells = rows.written[rows.roles["outcome"][0]]
    marked = {row.stage for row in rows.parsed if cells[row.record] == UNKNOWN}
    taught = unique(row.stage for row in rows.parsed if row.trial.results)
    named = [TEST] if {row.stage for row in rows.parsed} - set(taught) else [TEST, TRANSFER]
    if tests := [stage for stage in taught if stage not in marked and any(re.search(each, stage) for each in named)]:
        yield (
            f"the outcomes in stage {tests[0]!r} are read as feedback, and teach; "
            f"if people did not see them, use {argument('no_feedback', tests)}"
        )


def _merged_numbers(rows: Rows, layout: Layout) -> Iterator[str]:
    """One program writes a number in one way, so 1.1 beside 1.10 in a file may be two items."""
    recoded = set(map(key, layout.recode))
    outcome = rows.roles["outcome"] if len(rows.roles["outcome"]) == 1 else ()
    for column in (*rows.roles["cue_names"], *rows.roles["features"], *rows.roles["stage"], *outcome):
        first: dict[tuple[str, str], str] = {}
        for place, cell in unique((row.place, rows.written[column][row.record]) for row in rows.parsed):
            other = first.setdefault((place, plain(cell)), cell)
            if plain_if_whole(other) != plain_if_whole(cell) and key(column) not in recoded:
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
    if not empty or any(key(name) == key(column) and "" in codes for name, codes in layout.recode.items()):
        return
    no_feedback = argument("recode", f"{column}:={UNKNOWN}")
    if len(outcomes) == 1:
        raise InputError(
            f"{empty[0].place}, row {empty[0].number}, column {column!r}: with one outcome, an empty cell is "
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


def _own_outcomes(sequences: Sequences) -> Iterator[str]:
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


def _odd_cues(rows: Rows, layout: Layout, cues: tuple[str, ...]) -> Iterator[str]:
    kinds = unique(row.trial.cues for row in rows.parsed)
    if len(layout.cues) > 1:
        values = [{dict(kind).get(name, 0.0) for kind in kinds} for name in layout.cues]
        are_whole = all(value.is_integer() and value >= 0 for own in values for value in own)
        if are_whole and any(len(own - {0}) > 1 for own in values):
            yield (
                f"the whole numbers in {', '.join(layout.cues)} are read as amounts of {len(layout.cues)} cues; "
                f"if they say which stimulus was shown, then in place of {argument('cues')} {_as_names(layout, kinds)}"
            )
    if not layout.letters:
        yield from lookalikes("cue", cues)
    if set(cues) == {"0", "1"}:
        yield "0 and 1 are read as the names of two cues; for presence and absence, write a name and -"
    for name in cues:
        if is_no_value(name) and not (name.isdecimal() and str(int(name) - 1) in cues):  # 99 may follow 98
            yield f"{name!r} is read as the name of a cue; if it means none, turn it into - with {argument('recode')}"
    if len(rows.roles["cues"]) == 1 and not layout.letters and not layout.cue_separator:
        yield from _badly_split([tuple(dict(kind)) for kind in kinds], cues, rows.roles["cues"][0])
    yield from _odd_whole_names(rows, layout, cues)
    yield from _text_in_markup(rows, layout)


def _as_names(layout: Layout, kinds: tuple[Amounts, ...]) -> str:
    """No stimulus is in two positions at once, so a number that is twice on a row is a level of two features."""
    columns = list(layout.cues)
    advice = f"use {argument('features', columns)}"
    if all(len(set(dict(kind).values())) == len(kind) for kind in kinds):
        advice = f"use {argument('cue_names', columns)} or, if each column has stimuli of its own, {advice}"
    if with_zeros := [f"{name}:0=" for name in columns if any(name not in dict(kind) for kind in kinds)]:
        advice += f"; if 0 is no stimulus, add {argument('recode', with_zeros, repeated=True)}"
    return advice


def _odd_whole_names(rows: Rows, layout: Layout, cues: tuple[str, ...]) -> Iterator[str]:
    for column in rows.roles["cue_names"]:
        codes = next((codes for name, codes in layout.recode.items() if key(name) == key(column)), {})
        cells = set(map(plain, rows.written[column])) - {""}
        if len(cells) > 1 and cells <= {plain(old) for old, new in codes.items() if not new}:
            yield f"every cue in {column!r} is recoded as nothing; if its codes are its own, use {argument('features')}"
    if len(rows.roles["cue_names"]) == 1 and not rows.roles["cues"]:
        for joint in "+,;&|":
            parts = {cue: [part.strip("[]'\" ") for part in cue.split(joint)] for cue in cues if "<" not in cue}
            uses = Counter(part for own in parts.values() for part in set(own) if part)
            if joined := [cue for cue, own in parts.items() if sum(uses[part] > 1 for part in own) > 1]:
                fix = f"{argument('cues', rows.roles['cue_names'][0])} {argument('cue_separator', joint)}"
                yield f"{joined[0]!r} is read as one cue; if it is several, use {fix} instead"
                return


def _text_in_markup(rows: Rows, layout: Layout) -> Iterator[str]:
    """The pictures in a cell of HTML are its cues. Its words may be cues too, or only a prompt."""
    for column in rows.roles["cue_names"] + (() if layout.cue_separator else rows.roles["cues"]):
        cells = [cell for cell in unique(rows.written[column]) if re.search(parse_cells.TAG, cell)]
        texts = {cell: [text.strip() for text in re.split(parse_cells.TAG, cell) if text.strip()] for cell in cells}
        uses = Counter(text for own in texts.values() for text in set(own))
        for cell, own in texts.items():
            varying = [text for text in own if uses[text] < len(cells)]
            if varying and parse_cells.pictures(cell):
                yield f"only the pictures in {column!r} are read as cues, and not words such as {varying[0]!r}"
                return
            if len(varying) > 1 and any(uses[text] > 1 for text in varying):
                joint = re.search(rf"[^>\s]\s*((?:{parse_cells.TAG}\s*)+)[^<\s]", cell)
                fix = f"{argument('cues', column)} {argument('cue_separator', joint[1].strip() if joint else ...)}"
                yield f"{cell!r} is read as one cue; if it is several, use {fix}"
                return


def _badly_split(compounds: list[tuple[str, ...]], cues: tuple[str, ...], column: str) -> Iterator[str]:
    if parts := file_extension(compounds):
        yield (
            f"{'.'.join(parts)!r} is split at its dot, so {parts[-1]!r} is read as a cue; if each cell is one name, "
            f"use {argument('cue_names', column)}, and if it lists several, {argument('cue_separator')}"
        )
    in_compounds = {name for names in compounds if len(names) > 1 for name in names}
    alone = [cue for cue in cues if cue not in in_compounds]
    if compound := compound_warnings.hidden_compound(alone, cues, uses_dots=bool(in_compounds)):
        joint = re.search(r"[+,;&|/]", compound) or re.search(r"\s", compound)
        fix = argument("cue_separator", joint[0]) if joint else argument("letters", True)
        if not joint and any(len(part) > 1 for part in compound_warnings.pieces(compound)):
            fix = argument("recode", f"{column}:{compound}={'.'.join(compound_warnings.pieces(compound))}")
        yield f"{compound!r} is read as one cue; if it is several, join them with dots or use {fix}"
