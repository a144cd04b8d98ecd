"""The reference for `probit_shared_variance`: Gibbs sampling with data augmentation (Albert & Chib, 1993).

Given z the model is linear. Those steps crawl once weights are large, so two more ignore z: a preconditioned
Crank–Nicolson move on the weights (Cotter, Roberts, Stuart & White, 2013), and a non-centred move on τ².
"""

from functools import partial

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri_exp

from cuewise.inference.extending import Array, Trials, Values
from cuewise.inference.extensions.posterior import assumptions
from cuewise.inference.extensions.posterior.numpy_chains import Record, Sweeps, walking
from cuewise.inference.extensions.posterior.variance_moves import ChainState, Jumps, Regressions

ANGLES = (1.5, 0.5, 0.15)  # of the Crank–Nicolson turns towards a fresh draw from the prior


def walk(parameters: Values, trials: Trials, rng: np.random.Generator) -> Sweeps:
    taught = trials.feedback.any(1)
    kinds, kind = np.unique(trials.cues[taught], axis=0, return_inverse=True)
    counts = np.zeros((2, len(kinds), trials.sizes.outcomes), int)  # of each kind of trial, by y
    trial, outcome = np.nonzero(trials.feedback[taught])
    happened = trials.outcomes[taught][trial, outcome].astype(int)
    np.add.at(counts, (happened, kind[trial], outcome), 1)
    cell_y, cell_kind, cell_outcome = np.nonzero(counts)  # trials in one cell have the same likelihood
    repeats = counts[counts > 0]
    sign = 2.0 * cell_y[:, None] - 1
    by_outcome = np.arange(trials.sizes.outcomes)[:, None] == cell_outcome
    cell = np.repeat(np.arange(len(repeats)), repeats)
    jumps = Jumps(parameters, trials._replace(outcomes=np.ones_like(trials.outcomes)), rng, size=3.0)
    leader = jumps.same.argmax(1)  # cues that have met accept a move together, as the first of them does
    place = np.tril(jumps.same, -1).sum(1, keepdims=True)  # of each cue in its group
    bearing = (jumps.same @ (kinds[cell_kind] != 0).T)[:, None] * by_outcome * repeats  # (cue, outcome, cell)

    def margin(weight: Array) -> Array:
        return sign * np.tensordot(kinds, weight, 1)[cell_kind, cell_outcome]

    def log_likelihood(weight: Array) -> Array:
        """The log likelihood (cue, outcome, walker) of the trials of each cue's group."""
        return np.tensordot(bearing, log_ndtr(margin(weight)), 1)

    def read(state: ChainState, index: int) -> Record:
        cues = trials.cues[index]
        linear = state.record(cues)
        strength_variance = np.tensordot(np.outer(cues, cues), state.covariance)
        mean = ndtr(linear["prediction.mean"] / np.sqrt(1 + strength_variance))
        return linear | {"prediction": ndtr(linear["prediction"]), "prediction.mean": mean}

    data = Regressions.shared(kinds.T @ counts.sum(0), np.einsum("ki,kl,kj->ilj", kinds, kinds, counts.sum(0)))
    variance = jumps.start()
    weight = np.sqrt(variance)[:, None] * rng.standard_normal(data.xy.shape)
    while True:
        current = log_likelihood(weight)
        for angle in ANGLES:  # these leave the prior as it is, so the likelihood alone decides
            fresh = np.sqrt(variance)[:, None] * rng.standard_normal(weight.shape)
            turned = np.cos(angle) * weight + np.sin(angle) * fresh
            accepted = jumps.accept((proposed := log_likelihood(turned)) - current)[leader]
            weight = np.where(accepted, turned, weight)
            current = np.where(accepted, proposed, current)
        for turn in range(place.max() + 2):  # a new τ² takes its weights with it: whole groups, then one cue of each
            if turn == 0:
                proposal = variance * np.exp(rng.normal(0, 0.7, variance.shape))[leader]
                odds = jumps.log_prior(proposal) - jumps.log_prior(variance)
                offers = jumps.propose()
            else:
                proposal = np.where(place == turn - 1, offers, variance)
                odds = jumps.importance(proposal) - jumps.importance(variance)
            scaled = weight * np.sqrt(proposal / variance)[:, None]
            accepted = jumps.accept(((proposed := log_likelihood(scaled)) - current).sum(1) + jumps.same @ odds)[leader]
            weight, current = np.where(accepted[:, None], (scaled, proposed), (weight, current))
            variance = np.where(accepted, proposal, variance)

        margins = margin(weight)
        tail = log_ndtr(margins)[cell] - rng.standard_exponential((len(cell), weight.shape[-1]))
        latent = sign * np.add.reduceat(margins[cell] - ndtri_exp(tail), repeats.cumsum() - repeats)  # Σ z, by cell
        state = jumps.sweep(data._replace(xy=(kinds[cell_kind].T[:, None] * by_outcome) @ latent), variance)
        weight = state.weight
        variance = state.following
        # The Gibbs step integrated out the weights that have no data, so they must follow their new τ².
        unmet = np.einsum("iijw->ijw", data.xx) == 0
        weight = np.where(unmet, weight * np.sqrt(variance / state.variance)[:, None], weight)
        yield partial(read, state)


LATENT_GIBBS = walking(
    "Gibbs sampling on latent outcomes, with jumps",
    walk,
    max_trials=3000,
    target_mcse=0.005,
    assumes=assumptions.probit_shared_variance,
    ignores_order=True,
)
