"""Design files: stages, groups, possible outcomes, schedules and claims."""

import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from sequences import contrast

from cuewise import Layout
from cuewise.generative.errors import CuewiseWarning, InputError
from cuewise.generative.readers.load_design import builtin_designs, load_design, parse_design

GROUPS = """
groups = ["same", "switch"]
context = "X"

[[stage]]
name = "training"
repeat.same = 2
repeat.switch = 3
trials = ["A+"]

[[stage]]
name = "early"
trials.same = ["2 A?"]
trials.switch = []

[[stage]]
name = "late"
context.same = "X"
context.switch = "Y"
trials = ["A?", "A+", "B?"]
shuffle = false
"""


def stage(name, *trials, **keys):
    lines = [f"{key} = {value}" for key, value in keys.items()]
    return "\n".join(["", "[[stage]]", f"name = {name!r}", f"trials = {list(trials)}", *lines, ""])


TRAINING = stage("training", "A -> I", "B -> II")


def listed(text):
    (schedule,) = parse_design(text).schedules("listed")
    return schedule


def possible(schedule):
    return [".".join(np.array(schedule.outcomes)[row]) for row in schedule.trials.possible]


def weights(design, effect=0):
    """The non-zero weights of an effect's first claim, by group, trial (from 1) and outcome."""
    schedules = design.schedules("listed")
    return {
        (schedule.group, int(trial) + 1, design.outcomes[outcome]): float(matrix[trial, outcome])
        for schedule, matrix in zip(schedules, contrast(design.effects[effect].claims[0], schedules), strict=True)
        for trial, outcome in np.argwhere(matrix)
    }


# Built-in designs

SINGLE, DOUBLE = ["A>I", "B>II"], ["A.X>I", "B.Y>II", "E.F>I", "G.H>II"]
TRANSFER = ["E.Y>III", "G.X>IV"] * 10 + ["E.X>", "G.Y>"]
PAPER = {
    "learned-predictiveness": (
        ["A.X>I", "A.Y>I", "B.X>II", "B.Y>II"] * 10 + ["A.X>III", "B.Y>IV"] * 10 + ["A.Y>", "B.X>"]
    ),
    "blocking-inattention": SINGLE * 10 + DOUBLE * 10 + TRANSFER,
    "value": ["A>I", "B>I", "C>II", "D>II"] * 10 + ["A.D>III", "B.C>IV"] * 10 + ["A.C>", "B.D>"],
    "backward-blocking": DOUBLE * 5 + SINGLE * 5 + ["E.Y>", "G.X>"],
    "backward-blocking-inattention": DOUBLE * 10 + SINGLE * 10 + TRANSFER,
}


@pytest.mark.parametrize("name", PAPER)
def test_the_five_simulations_are_the_papers(name):
    design = load_design(name)
    (schedule,) = design.schedules("listed")
    given = ["".join(np.array(design.outcomes)[row != 0]) for row in schedule.trials.outcomes]
    assert [f"{cues}>{outcome}" for cues, outcome in zip(schedule.labels, given, strict=True)] == PAPER[name]
    assert design.schedules(seed=3)[0].labels[-2:] == schedule.labels[-2:]
    (effect,) = design.effects
    first, second = (contrast(claim, [schedule])[0][-2:, -2:].tolist() for claim in effect.claims)
    assert (effect.name, first, second) == (name, [[1, -1], [0, 0]], [[0, 0], [-1, 1]])


def test_inverse_base_rate_has_both_copies_of_every_test_item():
    design = load_design("inverse-base-rate")
    (schedule,) = design.schedules()
    assert Counter(schedule.labels[:120]) == {"I1.PC1": 45, "I1.PR1": 15, "I2.PC2": 45, "I2.PR2": 15}
    tests = set(schedule.labels[120:])
    assert len(tests) == 18
    assert tests == {each.translate(str.maketrans("12", "21")) for each in tests}
    assert weights(design) == {("all", 127, "R1"): 1, ("all", 127, "C1"): -1}
    assert [effect.name for effect in design.effects] == ["inverse-base-rate", "base-rate"]


def test_every_built_in_design_is_described_and_has_an_effect():
    assert [each.name for each in map(load_design, builtin_designs()) if not (each.description and each.effects)] == []


def test_showing_a_design_imports_nothing_heavy():
    code = (
        "import sys; from cuewise.generative.readers.load_design import load_design; str(load_design('value'));"
        "print([name for name in ('jax', 'numpyro', 'pandas', 'openpyxl') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


# Schedules


def test_the_arrays_of_a_schedule():
    schedule = listed(stage("s", "2 B(0.5).A -> I(3)", "A -> -", "A -> I.II", "- -> ?"))
    assert (schedule.cues, schedule.outcomes) == (("B", "A"), ("I", "II"))
    assert schedule.labels == ("B(0.5).A", "B(0.5).A", "A", "A", "-")
    assert schedule.trials.cues.tolist() == [[0.5, 1], [0.5, 1], [0, 1], [0, 1], [0, 0]]
    assert schedule.trials.outcomes.tolist() == [[3, 0], [3, 0], [0, 0], [1, 1], [0, 0]]
    assert schedule.trials.feedback.tolist() == [[True, True]] * 4 + [[False, False]]


def test_declared_cues_and_outcomes_set_the_order():
    design = parse_design('cues = ["Z", "B", "A"]\noutcomes = ["II", "I"]' + TRAINING)
    trials = design.schedules("listed")[0].trials
    assert (trials.cues[0].tolist(), trials.outcomes[0].tolist()) == ([0, 0, 1], [0, 1])
    assert design.notes == ("Cues that never appear with feedback: Z.",)


def test_shuffling_stays_within_a_repetition_and_moves_whole_trials():
    design = parse_design(stage("s", "3 A -> I", "B -> II", repeat=50))
    (schedule,) = design.schedules()
    is_rare = np.array(schedule.labels) == "B"
    assert (is_rare.reshape(50, 4).sum(axis=1) == 1).all()
    assert is_rare.reshape(50, 4).any(axis=0).all()
    np.testing.assert_array_equal(schedule.trials.cues[:, 1], is_rare)
    np.testing.assert_array_equal(schedule.trials.outcomes[:, 1], is_rare)


def test_each_seed_run_and_group_has_its_own_order():
    design = parse_design('groups = ["a", "b"]' + stage("s", "A+", "B-", "C+", repeat=20))
    orders = [s.labels for seed, run in [(0, 1), (0, 2), (1, 1)] for s in design.schedules(seed=seed, run=run)]
    assert len(set(orders)) == 6
    assert design.schedules(seed=0, run=1)[0].labels == orders[0]


def test_changing_a_schedule_does_not_change_the_next():
    design = parse_design(TRAINING)
    design.schedules("listed")[0].trials.cues[:] = 9
    assert design.schedules("listed")[0].trials.cues.max() == 1


def test_probabilistic_outcomes_have_their_rates_and_their_own_stream():
    count, rates = 10_000, np.array([0.6, 0.1])
    design = parse_design(stage("s", "A -> 0.6 I | 0.1 II | 0.3 -", "B -> II", repeat=count))
    (shuffled,), (in_order,) = design.schedules(), design.schedules("listed")
    after_a = in_order.trials.outcomes[::2]
    assert (abs(after_a.mean(axis=0) - rates) < 4 * np.sqrt(rates * (1 - rates) / count)).all()
    np.testing.assert_array_equal(shuffled.trials.outcomes[np.array(shuffled.labels) == "A"], after_a)
    assert (design.schedules("listed", run=2)[0].trials.outcomes[::2] != after_a).any()
    fixed = parse_design(stage("s", "A -> I", "B -> II", repeat=count))
    assert fixed.schedules()[0].labels == shuffled.labels


@pytest.mark.parametrize("arguments", [{"order": "random"}, {"run": 0}, {"seed": -1}])
def test_bad_arguments_to_schedules(arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        parse_design(TRAINING).schedules(**arguments)


def test_groups_have_their_own_trials_repeats_and_contexts():
    same, switch = parse_design(GROUPS).schedules()
    assert same.labels == ("A.X",) * 6 + ("B.X",)
    assert switch.labels == ("A.X",) * 3 + ("A.Y", "A.Y", "B.Y")
    assert switch.stages == ("training",) * 3 + ("late",) * 3
    assert same.cues == switch.cues == ("A", "X", "B", "Y")
    assert switch.trials.cues[-1].tolist() == [0, 0, 1, 1]


# Possible outcomes


def test_a_stage_that_names_no_outcome_borrows_its_neighbours():
    text = stage("pre", "A -> ?") + TRAINING + stage("new", "A -> III", "B -> IV") + stage("end", "A -> -")
    assert possible(listed(text)) == ["I.II"] * 3 + ["III.IV"] * 3


def test_a_stages_outcomes_beat_the_designs_which_beat_those_named():
    text = 'outcomes = ["I", "II", "III"]' + TRAINING + stage("b", "A -> I", outcomes=["I"]) + stage("c", "A?")
    assert possible(listed(text)) == ["I.II.III", "I.II.III", "I", "I.II.III"]


def test_shorthand_names_the_us_even_if_it_never_comes():
    schedule = listed(stage("s", "A-"))
    assert (schedule.outcomes, schedule.trials.feedback.tolist()) == (("US",), [[True]])


# Claims


def test_a_claim_averages_its_test_trials_in_its_own_stage():
    test = ("2 B.A -> ?", "A.B -> I", "A.B(0.5) -> ?", "A -> II")
    text = TRAINING + stage("first", *test, effects=["A.B: I > II"]) + stage("second", "A.B -> ?")
    expected = {("all", trial, "I"): 0.5 for trial in (3, 4)} | {("all", trial, "II"): -0.5 for trial in (3, 4)}
    assert weights(parse_design(text)) == expected


def test_a_claim_follows_its_trials_when_they_are_shuffled():
    design = parse_design(TRAINING + stage("test", "A -> ?", "B -> ?", repeat=10, effects=["I: A > B"]))
    (schedule,) = design.schedules()
    (weights,) = contrast(design.effects[0].claims[0], [schedule])
    assert weights[2:, 0].tolist() == [0.1 if label == "A" else -0.1 for label in schedule.labels[2:]]


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        ("US: A in switch > A in same", {("switch", 4): 1, ("same", 5): -1}),
        ("US: A.Y > A.X", {("switch", 4): 1, ("same", 5): -1}),
        ("US: AX < AY", {("switch", 4): 1, ("same", 5): -1}),
        ("US in same: A > B", {("same", 5): 1, ("same", 7): -1}),
        ("US: A in early > A in late in same", {("same", 3): 0.5, ("same", 4): 0.5, ("same", 5): -1}),
    ],
)
def test_claims_between_groups_and_stages(claim, expected):
    found = weights(parse_design(f"{GROUPS}effects = [{claim!r}]"))
    assert found == {(*place, "US"): weight for place, weight in expected.items()}


def test_a_name_may_be_both_a_cue_and_an_outcome():
    text = stage("s", "I.P -> I", "P -> II") + stage("t", "I -> ?", "P -> ?", effects=["I: I > II", "I: I > P"])
    assert weights(parse_design(text), 0) == {("all", 3, "I"): 1, ("all", 3, "II"): -1}
    assert weights(parse_design(text), 1) == {("all", 3, "I"): 1, ("all", 4, "I"): -1}


def test_effects_have_distinct_names():
    text = TRAINING + "".join(stage(name, "A -> ?", effects=["A: I > II"]) for name in ("early", "late"))
    text += stage("last", "B -> ?", effects=["B: II > I"])
    names = [effect.name for effect in parse_design(text).effects]
    assert names == ["A: I > II (early)", "A: I > II (late)", "B: II > I"]


# Bad input


def claiming(claim):
    return TRAINING + stage("new", "A -> III", "B -> IV") + stage("test", "A.B -> ?", effects=[claim])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "at least one stage"),
        ("[stage]\nname = 'a'", r"\[\[stage\]\]"),
        ("[[stage]\n", "not valid TOML.*line 1"),
        ("format = 2" + TRAINING, "not format 2"),
        ("outcome = ['I']" + TRAINING, "unknown key 'outcome'; did you mean 'outcomes'"),
        (TRAINING + "repeats = 2", "stage 'training': unknown key 'repeats'; did you mean 'repeat'"),
        (TRAINING + "groups = ['a']", "belongs above"),
        *((f"{TRAINING}repeat = {bad}", "repeat must be") for bad in ("0", "1.5", "true", "'2'", "nan")),
        (TRAINING + "shuffle = 'no'", "true or false"),
        (TRAINING + "outcomes = 'I'", "must be a list"),
        (TRAINING + "outcomes = []", "list is empty"),
        (TRAINING + TRAINING, "stage name 'training' appears twice"),
        (stage("s"), "stage 's' has no trials"),
        (stage("s", "A.A -> I"), "design: stage 's': trial 'A.A -> I': cue 'A' appears twice"),
        (stage("s", "A -> ?"), "no trial names an outcome"),
        (stage("s", "- -> I"), "no trial has a cue"),
        (stage("s", "AX+", context="'X'"), "context cue 'X' appears twice"),
        ("cues = ['tone']" + stage("s", "tones+"), "unknown cue 'tones'; did you mean 'tone'"),
        ("outcomes = ['I', 'III']" + TRAINING, "trial 'B -> II': unknown outcome 'II'"),
        (
            TRAINING + stage("more", "A -> I"),
            "stage 'more': its trials name only the outcome 'I'.*outcomes =",
        ),
        (stage("s", "AB+", "AB -> ?"), "for a compound write A.B"),
        (stage("s", "AX+", "AB -> ?"), "for a compound write A.B"),
        (TRAINING + "repeat.a = 2", "groups ="),
        (GROUPS.replace("repeat.same", "repeat.sam"), "unknown group 'sam'; did you mean 'same'"),
        (GROUPS.replace("trials.switch = []", ""), "no entry for group 'switch'"),
        (GROUPS + "effects = ['US: A > B']", "several groups"),
        ("effects = ['US in same: A > B']" + GROUPS, "several stages"),
        (GROUPS + "effects = ['US in swich: A > B']", "did you mean 'switch'"),
        (GROUPS + "effects.renewal = []", "no claims"),
        (claiming("A: III > IV"), "claim 'A: III > IV': it matches no test trial"),
        (claiming("A.B: I > II"), "outcome 'I' is not possible in stage 'test'"),
        (claiming("A.B: III > iv"), "unknown outcome 'iv'; did you mean 'IV'"),
        (claiming("A.C: III > IV"), "unknown cue 'C'"),
        (claiming("III: A.B > B.A"), "two sides are the same"),
        (claiming("III: A.B > 0.5"), "write a claim as"),
        (claiming("A.B III > IV"), "write a claim as"),
        (stage("s", "A -> A", "B -> B", "A?", "B?", effects=["A: A > B"]), "the cue or the outcome"),
        (TRAINING + "repeat = 1000000000", "limit is 100,000"),
        (stage("s", "1000000000 A+"), "limit is 100,000"),
        (stage("s", "60000 A+") + stage("t", "60000 A+"), "120,000 trials"),
        (stage("s", *(f"c{n}+" for n in range(257))), "257 cues"),
        (stage("s", *(f"A -> o{n}" for n in range(65))), "65 outcomes"),
        (stage("s", *(f"c{n}+" for n in range(250)), repeat=400), "cells"),
    ],
    ids=lambda value: value[-30:],
)
def test_bad_designs_name_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_design(text)


@pytest.mark.parametrize(
    ("trials", "message"),
    [
        (("A -> I", "B -> II", "AB -> ?"), "'AB' is read as one cue"),
        (("AX -> I", "BX -> II"), "'AX' is read as one cue"),
        (("CS1+", "CS2-"), "read as C.S1 -> US"),
    ],
)
def test_likely_slips_warn(trials, message):
    with pytest.warns(CuewiseWarning, match=message):
        design = parse_design(stage("s", *trials))
    assert parse_design(f"cues = {list(design.cues)}" + stage("s", *trials)).cues == design.cues


# Files and printing


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(tmp_path, encoding):
    path = tmp_path / "Mine.TOML"
    path.write_text(stage("s", "cafe\u0301 → I", "caf\u00e9 -> II"), encoding=encoding, newline="\r\n")
    design = load_design(path)
    assert (design.name, design.cues) == ("Mine", ("café",))
    assert parse_design(design.source).outcomes == ("I", "II")


@pytest.mark.parametrize("suffix", [".toml", ".csv", ".xlsx"])
@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "no such file"), (b" \n", "empty"), (b"\x89PNG\0\0\x01", "not UTF-8"), ("folder", "folder")],
)
def test_files_that_hold_no_design(tmp_path, suffix, content, message):
    path = tmp_path / f"x{suffix}"
    if content == "folder":
        path.mkdir()
    elif content:
        path.write_bytes(content)
    with pytest.raises(InputError, match=f"x{suffix}: .*{message}"):
        load_design(path)


def test_an_unknown_design_gets_the_nearest_name():
    with pytest.raises(InputError, match="did you mean 'backward-blocking'"):
        load_design("backwards-blocking")


@pytest.mark.parametrize("options", [{"select": "1"}, {"layout": Layout(letters=True)}])
def test_table_options_do_not_apply_to_a_design(options):
    with pytest.raises(InputError, match="only to a table"):
        load_design("value", **options)


def test_the_printed_design_shows_what_was_read():
    text = str(parse_design(GROUPS + "effects.renewal = 'US: AY > AX'"))
    for part in (
        "A -> US  (A+)",
        "3 times",
        "context: Y",
        "(skipped)",
        "possible: US",
        "renewal:  US: AY > AX",
    ):
        assert part in text


def test_html_escapes_what_the_user_wrote():
    text = "description = '<x>'" + stage("<x>", '"<x>" -> I', "B -> II", "B?") + "effects.'<x>' = 'B: I > II'"
    html = parse_design(text, "<x>")._repr_html_()
    assert "<x>" not in html
    assert html.count("&lt;x&gt;") == 6
