"""The parts that every command shares: the runner, the parameter space, and the columns of a judgement."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cuewise
from cuewise.comparisons.choices.of_learner import learner_choices
from cuewise.comparisons.choices.runs import Runs
from cuewise.comparisons.verdicts import columns
from cuewise.comparisons.workbench.fitting.candidates import candidates
from cuewise.extending import Parameter
from cuewise.inference import runner
from cuewise.inference.registry import LEARNERS

DESIGN = cuewise.parse_design(
    '[[stage]]\nrepeat = 2\ntrials = ["A -> 0.8 I | 0.2 II", "B -> II"]\n'
    '[[stage]]\ntrials = ["A -> ?"]\neffects.liking = ["A: I > II"]'
)
RULE = LEARNERS["rescorla-wagner"]


def by_hand(trials, rate):
    weight, predictions = np.zeros((2, 2)), []
    for cues, outcomes, _, feedback in zip(*trials.events, strict=True):
        predictions.append(cues @ weight)
        weight = weight + rate * np.outer(cues, feedback * (outcomes - cues @ weight))
    return predictions


@pytest.mark.parametrize("batching", ["wide", "singly", "padded"])
@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([(3, 1), (3, 7), (1, 7)]))
def test_every_batching_gives_each_set_of_parameters_in_each_run(batching, seed, shape):
    runs, numbers = Runs(DESIGN, "shuffled", seed), range(2, 9)
    rates = np.random.default_rng(seed).random(shape)
    (outputs,) = learner_choices(RULE, RULE.values() | {"rate": rates}, runs, numbers, batching)
    expected = [
        [by_hand(runs[number][0].trials, rate) for number, rate in zip(numbers, row, strict=True)]
        for row in np.broadcast_to(rates, (shape[0], 7))
    ]
    np.testing.assert_allclose(outputs["prediction"], expected, atol=1e-12)


def test_a_large_state_is_spared_the_padding_and_gives_the_same_choices(monkeypatch):
    def choices():
        return learner_choices(RULE, RULE.values(), Runs(DESIGN, "shuffled", 0), range(1, 4), "padded")[0]["prediction"]

    lengths, run = [], runner.run
    monkeypatch.setattr(runner, "run", lambda *given: lengths.append(given[2].sizes.trials) or run(*given))
    padded = choices()
    monkeypatch.setattr(runner, "LARGE_STATE", 0)
    np.testing.assert_allclose(choices(), padded, atol=1e-12)
    assert lengths == [32, 5]


@pytest.mark.filterwarnings("ignore:some phenomena are undecided")
def test_a_new_column_appears_in_compare_map_and_benchmark(monkeypatch):
    gap = columns.Column("gap", "", lambda claim: claim.learner.size - claim.posterior.size)
    monkeypatch.setattr(columns, "COLUMNS", (*columns.COLUMNS, gap))
    given = {"learner": "diagonal-kalman", "runs": 20}
    tables = [
        cuewise.compare(DESIGN, **given).effects,
        cuewise.sweep(DESIGN, vary={"noise_variance": (1, 2)}, points=2, **given).effects,
        cuewise.benchmark(phenomenon=DESIGN, samples=0, **given).claims,
    ]
    for table in tables:
        np.testing.assert_allclose(table["gap"], table["streaming"] - table["batch"])


@pytest.mark.parametrize(
    ("ends", "scale"), [((0.04, 1), "log"), ((0.06, 1), "log"), ((0.04, 1, "linear"), "linear"), ((0, 1), "linear")]
)
def test_the_ends_of_a_fit_s_range_do_not_change_the_family_of_its_prior(ends, scale):
    (candidate,) = candidates(RULE, search={"rate": ends})
    assert candidate.free[0].scale == scale


def test_a_parameter_may_vary_without_being_searched():
    (rate, response_scale) = RULE.parameters
    learner = replace(RULE, parameters=(replace(rate, search=None), response_scale))
    assert candidates(learner)[0].names == ("response_scale",)
    found = cuewise.adequacy(DESIGN, learner, vary={"rate": (0.1, 0.5, "log")}, samples=16, orders=1)
    assert found.summary["inputs"]["searched"]["rate"] == "0.1 to 0.5, on a log scale"


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"search": (0, 1), "scale": "log"}, "must lie above 0"),
        ({"search": (1, 2), "scale": "lg"}, "did you mean 'log'"),
        ({"search": (1, 2), "static": True}, "is static"),
    ],
)
def test_a_parameter_that_contradicts_itself_is_refused(declared, message):
    with pytest.raises(cuewise.InputError, match=message):
        Parameter("rate", 1.0, "", **declared)
