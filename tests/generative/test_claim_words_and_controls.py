"""What a design says for its readers: its claims as sentences, and its controls."""

import pytest

from cuewise import InputError, load_design, parse_design
from cuewise.generative.designs.claim_words import in_words
from cuewise.generative.designs.controls import Control
from cuewise.generative.designs.phenomena import DESIGNS
from cuewise.generative.readers.load_design import builtin_designs

STAGE = '[[stage]]\ntrials = ["A+"]\n'


@pytest.mark.parametrize(
    ("design", "words"),
    [
        ("value", "The expectation of III on A.C is higher than that of IV."),
        ("negative-transfer", "In stage next, accuracy is higher in group surprised than in group control."),
        (
            "sensory-preconditioning",
            "The expectation of US on B.X, minus that on X, is higher in group paired than in group control.",
        ),
    ],
)
def test_a_claim_in_words(design, words):
    assert in_words(load_design(design).effects[0].claims[0]) == words


def test_the_greater_side_comes_first_however_it_was_written():
    design = parse_design('[[stage]]\ntrials = ["A+", "A?", "B?"]\neffects = ["US: B < A"]')
    assert in_words(design.effects[0].claims[0]) == "The expectation of US on A is higher than that on B."


def test_every_built_in_design_has_one_topic():
    assert sorted(name for names in DESIGNS.values() for name in names) == sorted(builtin_designs())


def test_controls_are_read_with_their_findings():
    design = parse_design(STAGE + '[controls]\nshows.exit = "why"\nlacks.kalman = "why not"\nfinding.exit = "but"')
    assert design.controls == (Control("exit", True, "why", "but"), Control("kalman", False, "why not"))


@pytest.mark.parametrize(
    ("controls", "message"),
    [
        ('show.exit = "why"', "did you mean 'shows'"),
        ('shows = "exit"', "give each learner its reason"),
        ('shows.exit = "why"\nlacks.exit = "why not"', "'exit' appears twice"),
        ('finding.exit = "but"', "not a control"),
    ],
)
def test_bad_controls_name_the_cause(controls, message):
    with pytest.raises(InputError, match=f"controls.*{message}"):
        parse_design(f"{STAGE}[controls]\n{controls}")
