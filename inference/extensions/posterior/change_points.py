"""The change-point model's collapsed sampler. It alternates between τ² and the segments, the weights integrated out.

Given τ², forward filtering and backward sampling draw all the change points at once, exactly (Fearnhead & Liu, 2007).
But the filter costs trials², too much for every sweep. So it is run during warm-up at a few walkers' τ², and its draws
serve as Metropolis–Hastings proposals for everyone. Small moves reach whatever those few would miss.
"""

from functools import partial
from itertools import count

import numpy as np
from scipy.special import log_softmax, xlogy

from cuewise.inference.extending import Array, Trials, Values
from cuewise.inference.extensions.posterior import assumptions
from cuewise.inference.extensions.posterior.numpy_chains import WALKERS, WARMUP, Record, Sweeps, walking
from cuewise.inference.extensions.posterior.variance_moves import ChainState, Jumps, Regressions

FILTERS = 6
SMALL_MOVES = 0.15  # their share of the proposals


def filtered(parameters: Values, trials: Trials, variance: Array) -> Array:
    """For each column of τ², log P(the segment began on trial s | feedback up to trial t), as (filter, t, s)."""
    (cues, outcomes, length) = trials.sizes
    chance = parameters["change_probability"]
    mean = np.zeros((length, variance.shape[1], outcomes, cues))
    covariance = np.tile((variance.T[..., None] * np.eye(cues))[:, None], (length, 1, outcomes, 1, 1))
    table = np.full((length, *mean.shape[:2]), -np.inf)
    for t, (x, y, seen) in enumerate(zip(trials.cues, trials.outcomes, trials.feedback, strict=True)):
        cross_covariance = np.tensordot(covariance[: t + 1], x, 1)
        outcome_variance = cross_covariance @ x + parameters["noise_variance"]
        error = y - mean[: t + 1] @ x
        table[t, :t] = table[t - 1, :t] + xlogy(1, 1 - chance)
        table[t, t] = xlogy(t > 0, chance)
        log_likelihood = -(error**2 / outcome_variance + np.log(outcome_variance)) @ seen / 2
        table[t, : t + 1] = log_softmax(table[t, : t + 1] + log_likelihood, 0)
        gain = cross_covariance * (seen / outcome_variance)[..., None]
        mean[: t + 1] += gain * error[..., None]
        covariance[: t + 1] -= gain[..., None] * cross_covariance[..., None, :]
    return table.transpose(2, 0, 1)


def backwards(table: Array, rng: np.random.Generator) -> Array:
    """For each walker, the trials (walker, trial) on which segments begin, drawn from one of the filters."""
    starts = np.zeros((WALKERS, table.shape[1]), bool)
    which = rng.integers(len(table), size=WALKERS)
    last = np.full(WALKERS, table.shape[1] - 1)
    while len(going := np.flatnonzero(last >= 0)):
        cumulative = np.exp(table[which[going], last[going]]).cumsum(1)
        first = (cumulative <= rng.random((len(going), 1)) * cumulative[:, -1:]).sum(1)
        starts[going, first] = True
        last[going] = first - 1
    return starts


def nudged(starts: Array, rng: np.random.Generator) -> Array:
    """Add or remove one change point, or move one to a neighbouring trial. Each move is as likely as its reverse."""
    moved = starts.copy()
    walker = np.arange(WALKERS)
    trial = rng.integers(starts.shape[1], size=WALKERS)
    moved[walker, trial] ^= True
    moved[walker, (trial + 1) % starts.shape[1]] ^= rng.random(WALKERS) < 0.5
    moved[:, 0] = True
    return moved


def bounds(starts: Array) -> tuple[Array, Array, Array]:
    """Each segment's walker, first trial and last trial."""
    owner, first = np.nonzero(starts)
    return owner, first, (np.roll(first, -1) - 1) % starts.shape[1]


def walk(parameters: Values, trials: Trials, rng: np.random.Generator) -> Sweeps:
    chance = parameters["change_probability"]
    length = np.flatnonzero(trials.feedback.any(1)).max(initial=0) + 1
    past = Trials(*(part[:length] for part in trials))
    seen = past.feedback / parameters["noise_variance"]
    xy_by_trial = np.einsum("ti,tj->ijt", past.cues, seen * past.outcomes)
    xx_by_trial = np.einsum("ti,tk,tj->ikjt", past.cues, past.cues, seen)
    totals = [np.insert(part.cumsum(-1), 0, 0, -1) for part in (xy_by_trial, xx_by_trial)]

    def regressions(starts: Array) -> Regressions:
        owner, first, last = bounds(starts)
        xy, xx = (total.take(last + 1, -1) - total.take(first, -1) for total in totals)
        return Regressions(xy, xx, owner)

    def score(starts: Array, variance: Array, table: Array, small: Array) -> Array:
        """log posterior − log proposal, of which a small move has none."""
        owner, first, last = bounds(starts)
        changes = starts.sum(1) - 1
        prior = xlogy(changes, chance) + xlogy(length - 1 - changes, 1 - chance)
        proposal = np.logaddexp.reduce([np.bincount(owner, each[last, first]) for each in table])
        return prior + regressions(starts).log_evidence(variance) - np.where(small, 0, proposal)

    def read(state: ChainState, index: int) -> Record:
        """A change may also have come since the last feedback."""
        kept = (1 - chance) ** (index + 1 - length)
        prior = state.variance[:, None]
        fresh = np.sqrt(prior) * rng.standard_normal(state.mean.shape)
        weight = np.where(rng.random(WALKERS) < kept, state.weight, fresh)
        record = state._replace(mean=kept * state.mean, weight=weight).record(trials.cues[index])
        variance = kept * record["weight.variance"] + (1 - kept) * (prior + kept * state.mean**2)
        return record | {"weight.variance": variance}

    jumps = Jumps(parameters, past, rng)
    variance = jumps.start()
    table = filtered(parameters, past, variance[:, :FILTERS])
    starts = backwards(table, rng)
    for sweep in count():
        if sweep == WARMUP // 2:
            table = filtered(parameters, past, variance[:, :FILTERS])
        small = rng.random(WALKERS) < SMALL_MOVES
        proposed = np.where(small[:, None], nudged(starts, rng), backwards(table, rng))
        accepted = jumps.accept(score(proposed, variance, table, small) - score(starts, variance, table, small))
        starts = np.where(accepted[:, None], proposed, starts)
        state = jumps.sweep(regressions(starts), variance)
        variance = state.following
        yield partial(read, state)


SEGMENTS = walking(
    "Gibbs sampling with jumps, and change points from a forward filter",
    walk,
    max_trials=1000,
    max_work=2**18,
    assumes=assumptions.change_point_shared_variance,
)
