"""Each phenomenon's controls: a learner that should show it in theory does, and one that cannot does not."""

from collections import defaultdict
from pathlib import Path

import pytest

import cuewise
from cuewise.generative.designs.controls import NO_LEARNER
from cuewise.generative.designs.phenomena import PHENOMENA
from cuewise.inference.registry import LEARNERS

pytestmark = [pytest.mark.optimised(False), pytest.mark.filterwarnings("ignore::cuewise.CuewiseWarning")]

DESIGNS = {name: cuewise.load_design(name) for name in PHENOMENA}
CONTROLS = defaultdict(dict)  # by learner and phenomenon
for name, design in DESIGNS.items():
    for each in design.controls:
        CONTROLS[each.learner][name] = each
DERIVED = [name for name in CONTROLS if ":" in name]


def at_the_defaults(learner, phenomena, **options):
    """Each phenomenon's state. Most are plain after a few orders, and the rest get the benchmark's usual number."""
    states = dict.fromkeys(phenomena, "undecided")
    for runs in (20, None):
        if pending := [name for name, state in states.items() if state == "undecided"]:
            board = cuewise.benchmark(learner, phenomenon=pending, runs=runs, samples=0, references=False, **options)
            states |= dict(zip(pending, board.scores["defaults"], strict=True))
    return states


def test_every_phenomenon_has_both_kinds_of_control_and_the_manual_has_their_findings():
    manual = (Path(__file__).parents[2] / "docs" / "findings" / "benchmark.md").read_text("utf-8")
    assert set(CONTROLS) - {*LEARNERS, *DERIVED} == {"belief-network", NO_LEARNER}
    for name, design in DESIGNS.items():
        assert {each.shows for each in design.controls} == {True, False}, name
        assert f"| {name} |" in manual and all(each.finding in manual for each in design.controls), name


@pytest.mark.slow
@pytest.mark.parametrize(
    "learner",
    [
        *(name for name in CONTROLS if name in LEARNERS),
        *(pytest.param(name, marks=pytest.mark.optimised(True)) for name in DERIVED),
    ],
)
def test_a_control_holds_unless_it_has_a_finding(learner):
    states = at_the_defaults(learner, CONTROLS[learner])
    assert not {"undecided", "cannot-run"} & set(states.values()), states
    failed = {name for name, each in CONTROLS[learner].items() if (states[name] == "present") != each.shows}
    assert failed == {name for name, each in CONTROLS[learner].items() if each.finding}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "phenomenon", "parameters"),
    [
        ("pearce-hall", "overexpectation", {"inhibitory_rate": 0.06}),
        ("le-pelley-hybrid", "learned-irrelevance", {"first_salience": 1, "salience_rate": 0}),
        ("esber-haselgrove", "latent-inhibition", {"habituation": 1, "habituation_rate": 0.5}),
        ("alcove", "six-types", {"attention_rate": 0.03, "specificity": 3}),
        ("compact", "inverse-base-rate-attention", {"metric": 5, "attention_rate": 2}),
        ("compact", "inverse-base-rate-equal-trials", {"metric": 5, "attention_rate": 2}),
    ],
)
def test_a_control_with_a_finding_holds_where_the_finding_says(learner, phenomenon, parameters):
    assert at_the_defaults(learner, [phenomenon], parameters=parameters) == {phenomenon: "present"}


@pytest.mark.slow
@pytest.mark.optimised(True)
def test_the_belief_networks_posterior_fails_a_control_as_its_finding_says():
    """`replicate` has its other control, that it lacks highlighting."""
    assert list(CONTROLS["belief-network"]) == ["negative-patterning", "highlighting"]
    result = cuewise.compare(
        "negative-patterning", "particles:belief-network", parameters={"particles": 1, "moves": 0}, runs=1, at="effects"
    )
    assert result.trusted and result.choices["batch"].tolist() == pytest.approx([0.61] * 3, abs=0.015)


@pytest.mark.slow
def test_configural_cues_give_the_delta_rule_the_discriminations_that_need_them():
    three = ["negative-patterning", "positive-patterning", "biconditional"]
    assert at_the_defaults("rescorla-wagner", three, configural=True) == dict.fromkeys(three, "present")
