import numpy as np
import pytest
from numpy.testing import assert_allclose
from sequences import run, written

import cuewise
from cuewise.generative.trials import Trials, take
from cuewise.inference.registry import LEARNERS

LEARNER = LEARNERS["noisy-or"]


@pytest.mark.parametrize(
    ("further", "expected"),
    [("2 A?", [0.600427, 0.600427]), ("2 A+", [0.997973, 0.340551]), ("2 A-", [0.014804, 0.983250])],
)
def test_revaluation_is_as_a_second_program_computed(further, expected):
    assert_allclose(run("noisy-or", written(["2 AB+", further, "B?"]))["cause"][-1, :, 0], expected, rtol=0, atol=5e-7)


@pytest.mark.parametrize("seed", range(3))
def test_the_learner_is_its_posterior_and_ignores_order(seed):
    rng = np.random.default_rng(seed)
    feedback = rng.random((12, 2)) < 0.8
    cues = 1.0 * (rng.random((12, 3)) < 0.5)
    trials = Trials(cues, 1.0 * feedback * (rng.random((12, 2)) < 0.5), np.ones((12, 2), bool), feedback)
    values = {each.name: each.from_unit(rng.random()) for each in LEARNER.parameters}
    found = run("noisy-or", trials, **values)

    posteriors = list(LEARNER.model.samplers[0].sample(LEARNER.model, values, trials, range(12), 10, rng))
    for name in ("prediction", "cause"):
        assert_allclose(found[name], [each[name].mean[..., 0, 0] for each in posteriors], atol=1e-12)
    shuffled = take(trials, np.r_[rng.permutation(11), 11])
    assert_allclose(run("noisy-or", shuffled, **values)["cause"][-1], found["cause"][-1], atol=1e-12)


@pytest.mark.parametrize(
    ("trial", "message"), [("A -> US(2)", "an outcome of size 2"), ("ABCDEFGHIJKLMNOPQ+", "up to 16 cues, not 17")]
)
def test_what_it_cannot_take_is_refused(trial, message):
    with pytest.raises(cuewise.InputError, match=message):
        run("noisy-or", written([trial]))
