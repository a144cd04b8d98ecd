"""A learner need not have a model. Only what needs a posterior refuses it."""

import pytest

import cuewise
from cuewise.cli import main
from cuewise.comparisons.parallel.parcels import packed
from cuewise.explorer import answers
from cuewise.explorer.settings import design_texts
from cuewise.inference.registry import find_learner

OWN = """
import jax.numpy as jnp
from cuewise.extending import RESPONSE_SCALE, Learner, Parameter

def step(parameters, weight, trial):
    prediction = trial.cues @ weight
    error = trial.feedback * (trial.outcomes - prediction)
    return weight + parameters["rate"] * jnp.outer(trial.cues, error), {"prediction": prediction}

learner = Learner(
    name="mine",
    model=None,
    parameters=(Parameter("rate", 0.2, "the learning rate", search=(0.01, 0.5)), RESPONSE_SCALE),
    init=lambda parameters, sizes, key: jnp.zeros((sizes.cues, sizes.outcomes)),
    step=step,
)
"""
WHY = "approximates no generative model, so there is no posterior"


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    path = tmp_path_factory.mktemp("learner") / "mine.py"
    path.write_text(OWN)
    return str(path)


@pytest.mark.parametrize("command", [["compare"], ["map", "--vary", "rate=0.1:0.2"]])
def test_commands_that_need_a_posterior_say_why_they_refuse(own, command, capsys):
    assert main([command[0], "overshadowing", *command[1:], "--learner", own]) == 2
    assert f"mine {WHY}" in capsys.readouterr().err


def test_calibrate_and_the_explorers_reference_refuse_too():
    with pytest.raises(cuewise.InputError, match=WHY):
        cuewise.calibrate("overshadowing", "exit")
    with pytest.raises(cuewise.InputError, match=WHY):
        answers.run({"design": design_texts()["overshadowing"], "learner": "exit", "reference": True})


def test_it_is_checked_and_simulated(own):
    found = cuewise.check(own)
    assert found.passed and "no model" in found.notes[0]
    assert (cuewise.simulate("overshadowing", own).effects["size"] > 0).all()


def test_it_is_sent_to_another_process(own):
    learner = find_learner(own)
    assert packed(lambda: learner, {})().model is None


def test_the_list_says_which_have_no_model():
    assert ["none", "exit,"] in [line.split()[:2] for line in repr(cuewise.catalogue()).splitlines()]
