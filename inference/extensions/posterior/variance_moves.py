"""The Metropolis-within-Gibbs sweep (Tierney, 1994) over the variances τ², which all four references share.

Given its other unknowns, each model is a set of normal regressions whose weights have variances τ². Under a
sceptical prior their posterior has several modes, so a sweep makes the three moves of shared variance's sampler:
it shuffles or stretches τ² among cues that have met, proposes a fresh τ² for each cue, and takes a Gibbs step.

That sampler is compiled for one regression of a fixed size, which is what makes it fast. Here τ² may be 0, and a
walker owns a changing number of regressions, one for each segment between change points. The two share no code, so
each checks the other at the extensions' limits.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import gammaln

from cuewise.inference.extending import Array, Trials, Values
from cuewise.inference.extensions.posterior.numpy_chains import WALKERS, Record

SHUFFLED = 4  # about how many cues of a group one shuffle moves


class Regressions(NamedTuple):
    """The statistics XᵀC⁻¹y and XᵀC⁻¹X, where C is the outcomes' covariance. With τ² = 0 they are T0 and T1."""

    xy: Array  # (cue, outcome, regression)
    xx: Array  # (cue, cue, outcome, regression)
    owner: Array  # (regression,) its walker, ascending

    @classmethod
    def shared(cls, xy: Array, xx: Array) -> "Regressions":
        """The same regression for every walker."""
        return cls(np.repeat(xy[..., None], WALKERS, -1), np.repeat(xx[..., None], WALKERS, -1), np.arange(WALKERS))

    def evidence_change(self, cue: int, change: Array) -> Array:
        """How much each walker's log evidence would grow if this cue's τ² grew by `change` (walker,)."""
        change = change[self.owner]
        scale = np.maximum(1 + change * self.xx[cue, cue], 1e-30)  # positive but for rounding
        return np.bincount(self.owner, (change * self.xy[cue] ** 2 / scale - np.log(scale)).sum(0) / 2)

    def rank_one_update(self, cue: int, change: Array) -> None:
        """Make that change, in place, by the Sherman–Morrison formula."""
        change = change[self.owner]
        column = self.xx[cue].copy()
        scale = np.maximum(1 + change * column[cue], 1e-30)
        multiplier = column * (change / scale)
        cue_xy = self.xy[cue] / scale
        self.xy[...] -= multiplier * self.xy[cue]
        for other in np.flatnonzero(column.any((1, 2))):  # in most designs, few cues are linked to this one
            self.xx[other] -= multiplier[other] * column
        self.xy[cue] = cue_xy  # the cue's own entries, without cancellation
        self.xx[cue] = self.xx[:, cue] = column / scale

    def under(self, variance: Array) -> tuple["Regressions", Array]:
        """The statistics at these τ² (cue, walker), and terms (cue, walker) that sum to the log evidence."""
        updated = Regressions(self.xy.copy(), self.xx.copy(), self.owner)
        terms = np.empty_like(variance)
        for cue, change in enumerate(variance):
            terms[cue] = updated.evidence_change(cue, change)
            updated.rank_one_update(cue, change)
        return updated, terms

    def log_evidence(self, variance: Array) -> Array:
        """The sum (walker,) of those terms. It costs less than `under`, since a cue is dropped once it is done."""
        rest = Regressions(self.xy.copy(), self.xx.copy(), self.owner)
        total = np.zeros(variance.shape[1])
        for change in variance:
            total += rest.evidence_change(0, change)
            rest.rank_one_update(0, change)
            rest = Regressions(rest.xy[1:], rest.xx[1:, 1:], self.owner)
        return total


class ChainState(NamedTuple):
    """After a sweep: the weights of each walker's last regression, given `variance`; then the next τ²."""

    variance: Array  # (cue, walker)
    mean: Array  # (cue, outcome, walker)
    covariance: Array  # (cue, cue, outcome, walker)
    weight: Array  # (cue, outcome, walker) a draw
    shape: Array  # (cue, walker) of the inverse gamma from which `following` was drawn
    rate: Array  # (cue, walker); 0 where τ² is
    following: Array  # (cue, walker)

    def record(self, cues: Array) -> Record:
        """The quantities of a linear regression on a trial with these cues."""
        first, second = (np.where(self.shape > order, self.shape - order, np.nan) for order in (1, 2))
        return {
            "prediction": np.tensordot(cues, self.weight, 1),
            "prediction.mean": np.tensordot(cues, self.mean, 1),
            "weight": self.weight,
            "weight.mean": self.mean,
            "weight.variance": np.einsum("iijw->ijw", self.covariance).copy(),
            "attention": self.variance,
            "attention.mean": self.rate / first,
            "attention.variance": (self.rate / first) ** 2 / second,
        }


class Jumps:
    """The moves for these trials.

    `size` is about the largest that x·w could be, in units of the outcomes, and `slab` the prior chance that τ² > 0.
    """

    def __init__(
        self, parameters: Values, trials: Trials, rng: np.random.Generator, size: float = 1.0, slab: float = 1.0
    ) -> None:
        self.shape = parameters["precision_shape"]
        self.rate = parameters["precision_rate"]
        self.rng = rng
        self.slab = slab
        shown = abs(trials.cues[trials.feedback.any(1)])
        self.groups = connected_components(shown.T @ shown > 0, directed=False)[1]
        self.same = self.groups[:, None] == self.groups
        strongest = shown.max(0, initial=0)
        weights = size * abs(trials.outcomes * trials.feedback).max(0) / strongest[strongest > 0].min(initial=np.inf)
        for outcome, seen in enumerate(trials.feedback.T):  # cues that nearly cancel call for larger weights still
            fitted = np.linalg.lstsq(trials.cues[seen], size * trials.outcomes[seen, outcome], rcond=1e-4)[0]
            weights[outcome] = max(weights[outcome], abs(fitted).max())
        # The range of log τ² that the data could call for: from the prior's, to that of such weights.
        self.low = np.log(self.rate / self.shape)
        self.high = np.log(self.rate / self.shape + weights @ weights) + 1

    def start(self) -> Array:
        """Dispersed τ² (cue, walker), so that walkers begin in different modes."""
        variance = np.minimum(self.propose(), np.exp(self.high))
        variance[:, 0] = np.exp(self.low)
        variance[:, -1] = np.exp(self.high)
        return variance

    def propose(self) -> Array:
        """τ² from the prior or from the whole range, evenly; and 0 half the time, if there is a spike."""
        rng = self.rng
        shape = (len(self.groups), WALKERS)
        prior = self.rate / rng.gamma(self.shape, size=shape)
        flat = np.exp(rng.uniform(self.low, self.high, shape))
        return np.where(rng.random(shape) < 0.5, prior, flat) * ((rng.random(shape) < 0.5) | (self.slab == 1))

    def log_prior(self, variance: Array) -> Array:
        """The slab's density of log τ²."""
        return self.shape * np.log(self.rate / variance) - self.rate / variance - gammaln(self.shape)

    def importance(self, variance: Array) -> Array:
        """log(prior / proposal), up to a constant."""
        positive = np.where(variance > 0, variance, 1)
        log = np.log(positive)
        prior = self.log_prior(positive)
        flat = np.where((log >= self.low) & (log <= self.high), -np.log(self.high - self.low), -np.inf)
        spike = np.log((1 - self.slab) / self.slab) if self.slab < 1 else -np.inf
        return np.where(variance > 0, np.log(2) + prior - np.logaddexp(prior, flat), spike)

    def accept(self, log_ratio: Array) -> Array:
        """The Metropolis–Hastings decision on a move with this log acceptance ratio."""
        return -log_ratio < self.rng.standard_exponential(log_ratio.shape)

    def walk(self, data: Regressions) -> Iterator[ChainState]:
        """Sweep for ever, for a model whose only other unknowns are the weights."""
        variance = self.start()
        while True:
            yield (state := self.sweep(data, variance))
            variance = state.following

    def sweep(self, data: Regressions, variance: Array) -> ChainState:
        """All three moves, from these τ² (cue, walker), given the regressions' statistics at τ² = 0."""
        variance, updated = self._shuffle(data, variance)
        proposal = self.propose()
        for cue, odds in enumerate(self.importance(proposal) - self.importance(variance)):
            change = proposal[cue] - variance[cue]
            accepted = self.accept(updated.evidence_change(cue, change) + odds)
            updated.rank_one_update(cue, np.where(accepted, change, 0))
            variance[cue, accepted] = proposal[cue, accepted]
        return self._gibbs(data, updated, variance)

    def _shuffle(self, data: Regressions, variance: Array) -> tuple[Array, Regressions]:
        """Groups of cues that have never met are independent, so each accepts or refuses its own shuffle."""
        count = len(variance)
        random = self.rng.random
        chosen = random(variance.shape) < SHUFFLED / self.same.sum(1, keepdims=True)
        # Sorting gathers each group's chosen cues: once in their own order, and once at random.
        gathered = 2 * self.groups[:, None] + chosen
        places = np.argsort(gathered, 0, kind="stable")
        sources = np.argsort(gathered + chosen * random(variance.shape), 0, kind="stable")
        shuffled = np.empty_like(variance)
        np.put_along_axis(shuffled, places, np.take_along_axis(variance, sources, 0), 0)
        # Some walkers stretch those τ² by one factor instead, for cues that can only matter together.
        stretching = random(WALKERS) < 1 / 3
        factor = np.exp((self.high - self.low) * (2 * random(WALKERS) - 1))
        stretched = np.where(chosen & (random(variance.shape) < 0.75), factor * variance, variance)
        too_far = np.maximum(stretched, variance) > np.exp(self.high + 2)  # where rounding would take over
        stretched = np.where(self.same @ too_far, variance, stretched)
        old, new = (np.where(variance > 0, each, 1) for each in (variance, stretched))
        prior = stretching * (self.shape * np.log(old / new) + self.rate * (1 / old - 1 / new))
        shuffled = np.where(stretching, stretched, shuffled)
        (stay, before) = data.under(variance)
        (move, after) = data.under(shuffled)
        accepted = self.accept((np.arange(count)[:, None] == self.groups) @ (after - before + prior))[self.groups]
        rows = accepted[:, None, data.owner]
        updated = Regressions(np.where(rows, move.xy, stay.xy), np.where(rows[:, None], move.xx, stay.xx), data.owner)
        return np.where(accepted, shuffled, variance), updated

    def _gibbs(self, data: Regressions, updated: Regressions, variance: Array) -> ChainState:
        """Draw the weights given τ², and τ² given those weights that have data."""
        prior = variance[:, None, data.owner]
        mean = prior * updated.xy
        covariance = prior[:, None] * (np.eye(len(prior))[..., None, None] - updated.xx * prior)
        weight = mean.copy()
        rest = covariance.copy()
        for cue, normal in enumerate(self.rng.standard_normal(mean.shape)):  # a Cholesky factor, column by column
            column = rest[cue, cue:] / np.sqrt(np.where(rest[cue, cue] > 0, rest[cue, cue], np.inf))
            weight[cue:] += column * normal
            rest[cue:, cue:] -= column[:, None] * column
        met = np.einsum("iijr->ijr", data.xx) > 0
        first = np.searchsorted(data.owner, np.arange(WALKERS))
        shape = self.shape + np.add.reduceat(met.sum(1), first, 1) / 2
        rate = (variance > 0) * (self.rate + np.add.reduceat((met * weight**2).sum(1), first, 1) / 2)
        last = np.r_[first[1:], len(data.owner)] - 1
        mean, covariance, weight = (part[..., last] for part in (mean, covariance, weight))
        return ChainState(variance, mean, covariance, weight, shape, rate, rate / self.rng.gamma(shape))
