"""Arithmetic and accuracy in claims; dimensions and configural cues."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sequences import contrast

from cuewise import InputError, load_design, load_people, parse_design
from cuewise.cli import main
from cuewise.comparisons.choices.runs import Runs
from cuewise.comparisons.verdicts.claim_sizes import Claims

GROUPS = """
groups = ["x", "y"]
[[stage]]
name = "tone + shock"
trials.x = ["A+", "3 B-"]
trials.y = ["A+", "B -> 0.5 US | 0.5 -"]
[[stage]]
name = "test - late"
trials = ["A?", "B?", "AB?"]
"""
CATEGORIES = """
[[stage]]
name = "training"
trials = ["2 A -> I", "B -> II(0.1)", "C -> III", "A.B -> -"]
[[stage]]
name = "test"
trials = ["A -> ?", "B -> ?"]
"""


def size(claim, text, probabilities, seed=0):
    design = parse_design(f"effects = [{claim!r}]\n{text}")
    choices = [dict.fromkeys(("probability", "prediction"), np.asarray(each)[None]) for each in probabilities]
    return Claims(Runs(design, "listed", seed)).measure(choices, range(1, 2)).size.item()


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_a_claim_is_the_arithmetic_that_it_spells(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.random(7), rng.random(5)
    came = parse_design(GROUPS).schedules("listed", seed)[1].trials.outcomes[1, 0]
    right_in_x = (x[0] + (1 - x[1:4]).sum()) / 4
    expected = {
        "US in x: AB > A + B": x[6] - x[4] - x[5],
        "US in y: mean(A, B) < AB": y[4] - (y[2] + y[3]) / 2,
        "US: (A - B) in x > (A − B) in y": x[4] - x[5] - y[2] + y[3],
        "US: A in x - (B in x - A in y) > mean(AB, A - B) in y": x[4] - x[5] + y[2] - (y[4] + y[2] - y[3]) / 2,
        "P(US | A in x) > P(US | B) in y": x[4] - y[3],
        "US: A in x in test - late > A in y": x[4] - y[2],
        "accuracy in x > accuracy in y": right_in_x - (y[0] + (y[1] if came else 1 - y[1])) / 2,
        'accuracy(B) in x in "tone + shock" > accuracy(A) in x': (1 - x[1:4]).mean() - x[0],
        "mean(accuracy in x, accuracy(A) in y) > P(US | AB in y)": (right_in_x + y[0]) / 2 - y[4],
    }
    found = {claim: size(claim, GROUPS, [x[:, None], y[:, None]], seed) for claim in expected}
    assert found == pytest.approx(expected)


def test_claims_over_several_outcomes():
    p = np.random.default_rng(0).random((7, 3))
    expected = {
        "A: I + II > III": p[5, 0] + p[5, 1] - p[5, 2],
        "P(I | A) > P(II | B)": p[5, 0] - p[6, 1],
        "accuracy(A) > accuracy(B)": p[:2, 0].mean() - p[2, 1],
    }
    assert {claim: size(claim, CATEGORIES, [p]) for claim in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("claim", "text", "message"),
    [
        ("accuracy > P(I | A)", CATEGORIES, r"one right answer on each trial, and A.B -> - has not"),
        ("accuracy(A.C) > accuracy(A)", CATEGORIES, "matches no training trial"),
        ("accuracy > accuracy in y", GROUPS, r"several groups \(x, y\); say which, as in accuracy in x"),
        ("I: A + B > B + A", CATEGORIES, "two sides are the same"),
        ("I: A + B > A", CATEGORIES, "only be true"),
        ("I: A + D > B", CATEGORIES, "unknown cue 'D'"),
        ("I: mean(A, ) > B", CATEGORIES, "write a claim as"),
        ("I: 2 A > B", CATEGORIES, "write a claim as"),
        ("accuracy(A) > 0.5", CATEGORIES, "write a claim as"),
        ("P(A) > P(B)", CATEGORIES, "write a claim as"),
        ("I: mean(A, B > B", CATEGORIES, "no partner"),
        ("I: A) + (B > B", CATEGORIES, "no partner"),
        (f"I: {'(' * 500}A{')' * 500} > B", CATEGORIES, "nested more than"),
        (f"I: {'A + ' * 300}A > B", CATEGORIES, "limit is 200"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_claims_name_the_cause(claim, text, message):
    with pytest.raises(InputError, match=message):
        parse_design(f"effects = [{claim!r}]\n{text}")


DIMENSIONS = """
dimensions.size = [0, 1]
dimensions.hue = { levels = [1, 2, 3], width = 0.5 }
[[stage]]
name = "training"
trials = ["size(0).hue(1) -> I", "size(1).hue(2.5) -> II"]
[[stage]]
name = "test"
trials = ["size(0).A -> ?", "A -> ?"]
effects = ["I: A.size(0) > A"]
"""


def test_a_position_becomes_a_cue_for_each_level():
    design = parse_design(DIMENSIONS)
    (schedule,) = design.schedules("listed")
    assert design.cues == ("size=0", "size=1", "hue=1", "hue=2", "hue=3", "A")
    assert schedule.labels[:2] == ("size(0).hue(1)", "size(1).hue(2.5)")
    expected = [[1, 0, 1, np.exp(-2), np.exp(-8), 0], [0, 1, np.exp(-4.5), np.exp(-0.5), np.exp(-0.5), 0]]
    np.testing.assert_allclose(schedule.trials.cues[:2], expected)
    for each in (design, load_design(design, configural=True)):  # position 0 is not absence
        assert contrast(each.effects[0].claims[0], each.schedules("listed"))[0][:, 0].tolist() == [0, 0, 1, -1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("size(1).", "size(0.5).", "trial 'size.*no level 0.5"),
        ("hue(2.5)", "hue(4)", "runs from 1 to 3"),
        ("width = 0.5", "width = 0.001", "no level of hue responds to 2.5"),
        ("width = 0.5", "width = 0", "width must be a positive"),
        ("width", "with", "did you mean 'width'"),
        ("[0, 1]", '["small", "large"]', "two or more numbers"),
        ("[0, 1]", "[0, nan]", "two or more numbers"),
        ("[0, 1]", "[0, 1, 1.0]", "appears twice"),
        ("dimensions.size", "dimensions.sise", "no trial has a position on the dimension 'sise'.*mean 'size'"),
        ("dimensions.size", "configural = 1\ndimensions.size", "true or false"),
    ],
)
def test_bad_dimensions_name_the_cause(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_design(DIMENSIONS.replace(old, new))


PAIRS = '[[stage]]\ntrials = ["A(0.5).B(3) -> I", "C -> II", "C.A -> ?"]'


def test_the_key_and_the_argument_add_the_same_products():
    by_key = parse_design("configural = true\n" + PAIRS)
    by_argument = load_design(parse_design(PAIRS), configural=True)
    assert load_design(by_key, configural=True) is by_key and by_argument.name == "design with configural cues"
    for design in (by_key, by_argument):
        (schedule,) = design.schedules("listed")
        assert (design.cues, schedule.labels) == (("A", "B", "C", "A:B", "A:C"), ("A(0.5).B(3)", "C", "C.A"))
        assert schedule.trials.cues[:, 3:].tolist() == [[1.5, 0], [0, 0], [0, 1]]


@pytest.mark.parametrize(
    ("cues", "message"),
    [
        (".".join(f"c{n}" for n in range(30)), "465 cues or more"),
        ('A.B."A:B"', "'A:B' appears twice"),
        ("A(1e6).B(1e6)", "too large"),
    ],
    ids=["many", "clash", "large"],
)
def test_configural_cues_that_cannot_be_made_are_refused(cues, message):
    with pytest.raises(InputError, match=message):
        parse_design(f"configural = true\n[[stage]]\ntrials = ['{cues} -> I']")


def test_tables_and_people_get_configural_cues_too(tmp_path, capsys):
    rows = {"participant": list("aab"), "cues": ["A.B", "C", "C"], "outcome": ["I", "II", "II"], "response": "I"}
    table = pd.DataFrame(rows)
    design = parse_design('configural = true\n[[stage]]\ntrials = ["A.B -> I", "C -> II"]')
    for people in (load_people(table, configural=True), load_people(table.drop(columns="outcome"), design=design)):
        assert people.schedules[1].cues == ("A", "B", "C", "A:B")
        assert people.trials.cues[..., 3].tolist() == [[1, 0], [0, 0]]
    table.to_csv(tmp_path / "data.csv", index=False)
    for words in ([str(tmp_path / "data.csv")], [str(tmp_path / "data.csv"), "--select", "a"]):
        assert main(["show", *words, "--configural"]) == 0
        assert "Configural cues: A:B." in "".join(capsys.readouterr())
