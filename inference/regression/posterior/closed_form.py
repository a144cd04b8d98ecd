"""The normal posteriors of linear, conjugate and drifting regression.

They are computed in batch from all earlier trials, sharing no code with the learners that they check.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from cuewise.generative.errors import InputError
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.model import CHAINS, Draws, Model, Posterior, Sampler
from cuewise.inference.regression.posterior import assumptions

MAX_DRIFTING_TRIALS = 8000  # the covariance of this many outcomes takes 0.5 GB


def regression_posterior(cues: Array, weight: Draws, **others: Draws) -> Posterior:
    """A posterior over weights (cue, outcome, chain, draw) and any `others`, with the prediction x·w for `cues`."""
    present = np.flatnonzero(cues)
    values, mean = (np.einsum("i,i...->...", cues[present], part[present]) for part in (weight.values, weight.means))
    return {"prediction": Draws(values, mean), "weight": weight, **others}


def spectrum(trials: Trials) -> tuple[Array, Array, Array]:
    """For each outcome: the eigenvalues and eigenvectors of Σ xxᵀ, and Σ xy along those eigenvectors."""
    seen = trials.feedback.T[:, :, None] * trials.cues
    information, directions = np.linalg.eigh(seen.transpose(0, 2, 1) @ trials.cues)
    touched = information > 1e-13 * information.max(1, keepdims=True)  # the rest is rounding error
    evidence = np.einsum("ji,jid->jd", np.einsum("jti,tj->ji", seen, trials.outcomes), directions)
    return information * touched, directions, evidence * touched


def fixed_weights(prior: str) -> Sampler:
    """The closed form for weights that do not change, whose prior variance is the parameter named `prior`."""

    def sample(
        model: Model, parameters: Values, trials: Trials, at: Sequence[int], draws: int, rng: np.random.Generator
    ) -> Iterator[Posterior]:
        for index in at:
            information, directions, evidence = spectrum(trials.before(index))
            variance = 1 / (1 / parameters[prior] + information / parameters["noise_variance"])
            mean = np.einsum("jid,jd->ji", directions, variance * evidence / parameters["noise_variance"])
            yield _normal(trials.cues[index], mean, variance, directions, draws, rng)

    assumes = partial(assumptions.fixed_weights, prior)
    return Sampler("exact", "the closed form", sample, assumes=assumes, ignores_order=True)


def _drifting(
    model: Model, parameters: Values, trials: Trials, at: Sequence[int], draws: int, rng: np.random.Generator
) -> Iterator[Posterior]:
    """Outcomes and weights are jointly normal. One Cholesky factor serves every trial, by its leading blocks."""
    variance = parameters["prior_variance"] + parameters["drift_variance"] * np.arange(1, len(trials.cues) + 1)
    with_weights = np.zeros((*trials.feedback.T.shape, trials.sizes.cues))  # whitened Cov(y, w)
    whitened = np.zeros(trials.feedback.T.shape)
    for outcome, seen in enumerate(trials.feedback.T):
        cues = trials.cues[seen]
        covariance = cues @ cues.T
        covariance *= np.minimum.outer(variance[seen], variance[seen])
        covariance[np.diag_indices(len(cues))] += parameters["noise_variance"]
        factor = cholesky(covariance, lower=True, overwrite_a=True)
        with_weights[outcome, seen] = solve_triangular(factor, cues * variance[seen, None], lower=True)
        whitened[outcome, seen] = solve_triangular(factor, trials.outcomes[seen, outcome], lower=True)
    for index in at:
        earlier = with_weights[:, :index]
        mean = np.einsum("jti,jt->ji", earlier, whitened[:, :index])
        explained, directions = np.linalg.eigh(earlier.transpose(0, 2, 1) @ earlier)
        yield _normal(trials.cues[index], mean, variance[index] - explained, directions, draws, rng)


def _check_drifting(parameters: Values, trials: Trials) -> None:
    if trials.feedback.sum(0).max() > MAX_DRIFTING_TRIALS:
        raise InputError(f"the closed form for drifting weights takes up to {MAX_DRIFTING_TRIALS:,} trials")


def _normal(
    cues: Array, mean: Array, variance: Array, directions: Array, draws: int, rng: np.random.Generator
) -> Posterior:
    """From a mean (outcome, cue), and variances along each outcome's directions (outcome, cue, direction)."""
    root = directions * np.sqrt(variance)[:, None, :]
    noise = root @ rng.standard_normal((*mean.shape, CHAINS * draws))
    values = (mean[..., None] + noise).transpose(1, 0, 2).reshape(*mean.T.shape, CHAINS, draws)
    return regression_posterior(cues, Draws(values, mean.T[..., None, None], (root**2).sum(2).T))


DRIFTING_WEIGHTS = Sampler("exact", "the closed form", _drifting, _check_drifting, assumes=assumptions.drifting_weights)
