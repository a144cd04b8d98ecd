import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax
from sequences import listed, run, written

import cuewise
from cuewise.inference.reference.diagnostics import mcse
from cuewise.inference.registry import LEARNERS
from cuewise.inference.volatility.posterior import look_ahead, sampler

LEARNER = LEARNERS["volatile-kalman"]
# The first outcomes of a series in Piray & Daw's (2020) comparison of the filter with its posterior.
OUTCOMES = [-1.7507, -0.8577, -1.1303, -2.3482, -0.8705, -3.1159]
SERIES = [*(f"A -> US({each})" for each in OUTCOMES), "A -> ?"]


def predictions(trials, at, draws, **parameters):
    """The posterior prediction's draws (trial, outcome, chain, draw), with the weights integrated out."""
    found = sampler.sample(LEARNER.model, LEARNER.values(parameters), trials, at, draws, np.random.default_rng(0))
    return np.array([each["prediction"].means for each in found])


def test_the_learner_is_as_a_second_program_computed():
    expected = [-1.1671333, -0.9654791, -1.0716357, -1.8847921, -1.2324564, -2.4483135]
    assert_allclose(run("volatile-kalman", written(SERIES))["prediction"][1:, 0], expected, rtol=0, atol=5e-8)


def test_the_posterior_is_the_one_that_its_authors_stored():
    stored = [-1.1732, -0.9717, -1.0706, -1.8622, -1.2422, -2.4065]
    assert_allclose(predictions(written(SERIES), range(1, 7), 4000).mean((1, 2, 3)), stored, rtol=0, atol=0.01)


def test_cues_that_come_alone_do_not_touch_each_other():
    mixed = run("volatile-kalman", written(trial for each in SERIES for trial in (each, "B -> US(3)")))
    assert_allclose(mixed["prediction"][::2], run("volatile-kalman", written(SERIES))["prediction"], atol=1e-12)


def test_surprise_raises_volatility_and_calm_lowers_it():
    volatility = run("volatile-kalman", written(["20 A+", "A -> US(5)", "A?"]))["volatility"][:, 0, 0]
    assert volatility[20] < volatility[0] and volatility[21] > 1.2 * volatility[20]


def by_importance_sampling(trials, values, rng, count=100_000):
    """The last trial's prediction and its error. Given the volatilities, all the outcomes are jointly normal."""
    rate = values["volatility_rate"]
    moves = trials.cues != 0
    shock = stats.beta.rvs((1 - rate) / (2 * rate), 0.5, size=(count, *moves.shape), random_state=rng)
    volatility = values["first_volatility"] * np.where(moves, (1 - rate) / shock, 1).cumprod(1)
    variance = values["prior_variance"] + (moves * volatility).cumsum(1)
    earlier = np.minimum.outer(*[np.arange(len(moves))] * 2)
    joint = np.einsum("si,ti,nsti->nst", trials.cues, trials.cues, variance[:, earlier])
    seen = np.flatnonzero(trials.feedback)
    covariance = joint[:, seen][:, :, seen] + values["noise_variance"] * np.eye(len(seen))
    solved = np.linalg.solve(covariance, trials.outcomes[seen])[..., 0]
    weights = softmax(-(solved @ trials.outcomes[seen, 0] + np.linalg.slogdet(covariance)[1]) / 2)
    each = np.vecdot(joint[:, -1, seen], solved)
    return weights @ each, np.sqrt(weights**2 @ (each - weights @ each) ** 2)


def test_the_posterior_of_compounds_is_what_importance_sampling_gives():
    trials = written(["2 A.B -> US", "B -> ?", "A -> -", "A(0.5).B -> US(3)", "A -> US(2)", "B -> ?"])
    values = LEARNER.values({"volatility_rate": 0.3, "first_volatility": 0.1, "noise_variance": 0.2})
    expected, error = by_importance_sampling(trials, values, np.random.default_rng(1))
    found = predictions(trials, [6], 4000, **values)
    assert abs(found.mean() - expected) < 4 * np.hypot(error, mcse(found).item()) < 0.05


@pytest.mark.parametrize("strength", [0.5, 1, 2])
def test_looking_ahead_leaves_the_posterior_as_it_is_even_with_a_wrong_tilt(monkeypatch, strength):
    """Calm trials favour small shocks, so these tilts are large."""
    trials = written(["A.B -> US", "3 A -> US(0.8)", "B -> ?", "3 A.B -> US", "A -> US(1.5)", "A -> ?"])
    values = LEARNER.values({"volatility_rate": 0.3, "first_volatility": 1, "noise_variance": 0.1})
    tilts = look_ahead.tilts
    assert tilts(values, trials.cues[:9], trials.outcomes[:9, 0], trials.feedback[:9, 0]).max() > 1
    monkeypatch.setattr(look_ahead, "tilts", lambda *given: strength * tilts(*given))
    expected, error = by_importance_sampling(trials, values, np.random.default_rng(1), 40_000)
    found = predictions(trials, [9], 4000, **values)
    assert abs(found.mean() - expected) < 4 * np.hypot(error, mcse(found).item()) < 0.01


def test_the_look_ahead_s_slopes_are_those_of_the_exact_likelihood():
    trials = written(["A.B -> US", "B -> ?", "A -> -", "A(0.5).B -> US(3)", "B -> US(2)"])
    values = LEARNER.values()
    taught = trials.feedback[:, 0]
    cues, outcomes = trials.cues[taught], trials.outcomes[taught, 0]

    def log_likelihood(steps):
        variance = (values["prior_variance"] + steps.cumsum(0))[taught]
        covariance = np.einsum("si,ti,sti->st", cues, cues, np.minimum(variance, variance[:, None]))
        return stats.multivariate_normal.logpdf(outcomes, cov=covariance + values["noise_variance"] * np.eye(4))

    steps = np.random.default_rng(0).uniform(0.1, 1, trials.cues.shape)
    nudges = 1e-6 * np.eye(steps.size).reshape(-1, *steps.shape)
    expected = [(log_likelihood(steps + nudge) - log_likelihood(steps - nudge)) / 2e-6 for nudge in nudges]
    found = look_ahead._slopes(values, trials.cues, trials.outcomes[:, 0], taught, steps)
    assert_allclose(found.ravel(), expected, atol=1e-7)


def test_looking_ahead_lessens_the_error_after_a_long_training_in_compounds(monkeypatch):
    trials = written(["A.B -> US", "A.B -> US", "A.C -> -"] * 25 + ["B -> ?"])
    twisted = mcse(predictions(trials, [75], 500)).item()
    monkeypatch.setattr(look_ahead, "ROUNDS", 0)
    assert twisted < mcse(predictions(trials, [75], 500)).item() / 2


def test_an_outcome_far_beyond_any_ordinary_step_is_followed():
    """One trial leaves one shock to integrate over. From the prior, under one draw in 10⁸ would be large enough."""
    log_shock = np.linspace(-25, 0, 5000, endpoint=False)
    variance = 1 + 0.85 / np.exp(log_shock)
    logs = log_shock + stats.beta.logpdf(np.exp(log_shock), 0.85 / 0.3, 0.5)
    weights = softmax(logs + stats.norm.logpdf(100, 0, np.sqrt(variance + 1)))
    found = predictions(written(["A -> US(100)", "A -> ?"]), [1], 1000)
    assert abs(found.mean() - weights @ (100 * variance / (variance + 1))) < 4 * mcse(found).item() < 0.01


@pytest.mark.slow
def test_the_stated_error_allows_for_the_particles_common_ancestors():
    """After a long training in compounds, a lone cue's weight rests on early trials, of which few histories survive."""
    trials = written(["A.B -> US", "A.B -> US", "A.C -> -"] * 15 + ["B -> ?"])
    values = LEARNER.values()
    rng = np.random.default_rng(0)
    runs = [next(sampler.sample(LEARNER.model, values, trials, [45], 1000, rng))["prediction"].means for _ in range(30)]
    stated = np.sqrt(np.mean(mcse(np.array(runs)) ** 2))
    low, high = np.sqrt(stats.chi2.interval(0.999, 29)) / np.sqrt(29)
    assert low < np.mean(runs, (1, 2, 3)).std(ddof=1) / stated < high


def test_a_prediction_without_a_mean_is_refused_but_the_learner_runs():
    assert np.isfinite(run("volatile-kalman", written(SERIES), volatility_rate=0.8)["prediction"]).all()
    with pytest.raises(cuewise.InputError, match="has no mean"):
        LEARNER.model.check(LEARNER.values({"volatility_rate": 0.5}), listed("extinction"))
