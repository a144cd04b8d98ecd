"""The parts of the attention network's MCMC: its sums over hidden patterns, and chains that are shared or resumed."""

from itertools import product

import jax
import numpy as np
import pytest
from scipy.special import expit

import cuewise
from cuewise.generative.trials import Trials
from cuewise.inference.attention_network.posterior import gibbs
from cuewise.inference.attention_network.posterior.enumeration import ENUMERATION
from cuewise.inference.attention_network.posterior.mcmc import NODE_GIBBS
from cuewise.inference.attention_network.posterior.model import ATTENTION_NETWORK
from cuewise.inference.attention_network.posterior.reweighting import SharedChains
from cuewise.inference.jax_helpers import float64
from cuewise.inference.reference import diagnostics
from cuewise.inference.reference.resuming import resuming
from cuewise.inference.reference.trial_types import trial_types

TRIALS = cuewise.load_design("highlighting").schedules("listed")[0].trials
PARAMETERS = {"output_prior_mean": 0.0, "outcome_coding": "joint"}


@float64
def sampled(sampler, at, draws, seed=0):
    return list(sampler.sample(ATTENTION_NETWORK, PARAMETERS, TRIALS, at, draws, np.random.default_rng(seed)))


@pytest.mark.parametrize(("nodes", "slots"), [(1, 1), (4, 4), (4, 2), (3, 1), (6, 3), (6, 5)])
@float64
def test_outcome_probabilities_against_brute_force(nodes, slots):
    rng = np.random.default_rng(0)
    feedback = rng.random((3, nodes)).argsort(1) < np.array([[slots], [slots], [1]])
    outcomes = 1.0 * rng.integers(2, size=(3, nodes))
    net = gibbs.describe(
        nodes, 0.0, Trials(np.array([[1.0, 0, 0], [1, 1, 0], [0, 1, 1]]), outcomes, feedback, feedback)
    )
    state = gibbs.from_prior(net, (), rng)
    free, fixed = np.split(rng.permutation(nodes), [gibbs.OUTPUTS_AT_ONCE])
    off, on = jax.device_get(jax.jit(gibbs.outcome_probabilities)(net, state, 1, free, fixed))

    def probability(levels, own):
        active = np.asarray(net.activation)[[0, 2], :, state.rows[[0, 2]]].T
        total = 0
        for first, last in product((0, 1), repeat=2):
            fit = expit((2 * outcomes - 1) * 5 * ([first, own, last] @ (levels - 1.0))) ** feedback
            total += np.where([first, last], active, 1 - active).prod(1) * fit.prod(1)
        return total

    np.testing.assert_allclose(off, probability(state.levels, 0))
    levels = state.levels.copy()
    for choice, found in zip(product(range(3), repeat=len(free)), on.T, strict=True):
        levels[1, free] = choice
        np.testing.assert_allclose(found, probability(levels, 1))


@pytest.mark.slow
@pytest.mark.optimised(False)
def test_shared_chains_are_right_and_know_their_error(monkeypatch):
    runs = []
    chains = gibbs.chains
    monkeypatch.setattr(gibbs, "chains", lambda *given: runs.append(None) or chains(*given))
    at = range(14, 26)
    exact = np.array([each["prediction"].mean[0, 0, 0] for each in sampled(ENUMERATION, at, 10)])
    seeds = 20
    means = np.array([[each["prediction"].mean[0] for each in sampled(NODE_GIBBS, at, 333, n)] for n in range(seeds)])
    assert len(runs) <= 3 * seeds  # for nine posteriors
    scores = (means.mean((2, 3)) - exact) / diagnostics.mcse(means)
    assert (abs(scores.mean(0)) < 4 / np.sqrt(seeds)).all()
    assert abs(scores.std() - 1) < 3 / np.sqrt(2 * seeds)


@float64
def test_chains_serve_only_within_both_limits():
    types, counts = trial_types(TRIALS)
    net = gibbs.describe(1, 0.0, types)
    states = gibbs.from_prior(net, (4, 250), np.random.default_rng(0))
    assert SharedChains(net, counts[0], states, 2).can_serve(counts[0])
    assert not SharedChains(net, counts[0], states, 2).can_serve(counts[2])  # likely trials, but uneven weights

    # With no output weights, every trial has a probability of 1/2: even weights, which soon become too small.
    guessing = states._replace(levels=np.ones_like(states.levels))
    assert SharedChains(net, counts[0], guessing, 2).can_serve(counts[3])
    assert not SharedChains(net, counts[0], guessing, 2).can_serve(counts[4])


@float64
def test_each_chain_is_resampled_by_itself_and_in_order():
    types, counts = trial_types(TRIALS)
    net = gibbs.describe(1, 0.0, types)
    places = SharedChains(net, counts[0], gibbs.from_prior(net, (4, 250), np.random.default_rng(0)), 2).resample(
        counts[2]
    )
    assert (places // 250 == np.arange(4)[:, None]).all()
    assert (np.diff(places) >= 0).all() and len(np.unique(places)) < places.size


def test_only_a_resuming_sampler_lengthens_its_chains():
    for sampler, resumes in [(resuming(NODE_GIBBS), True), (NODE_GIBBS, False)]:
        (short,), (long,) = sampled(sampler, [24], 100, seed=1), sampled(sampler, [24], 300, seed=2)
        assert long["prediction"].values.shape == (2, 4, 300)
        assert np.array_equal(long["prediction"].values[..., :100], short["prediction"].values) == resumes
