"""Two independence proposals (Tierney, 1994), which offer some coordinates new values whatever they are now.

- Along a line: the density is traced along one coordinate, and that curve is the proposal. It finds modes that no
  walker has visited, such as the slab of a spike-and-slab prior.
- In a block: a mixture is fitted to the walkers' values of coordinates that vary together. It crosses between modes
  that differ in several ways at once, as when one cue or another takes all the weight.

Both jumps are Metropolis–Hastings steps, so a poor proposal costs time but leaves the posterior as it is.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from scipy.special import softmax

from cuewise.generative.trials import Array
from cuewise.inference.reference.general.density import WALKERS, Density

REFINEMENTS = 2
COMPONENTS = 8
FITTING_ROUNDS = 8


class Proposal(Protocol):
    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Values (walker, coordinate)."""

    def log(self, values: Array) -> Array:
        """Their log density (walker,), up to a constant."""


def jump(
    density: Density,
    positions: Array,
    logs: Array,
    block: list[int],
    proposal: Proposal,
    rng: np.random.Generator,
    times: int = 1,
) -> tuple[Array, Array]:
    """The positions and their log densities, `logs`, after each walker is offered new values for a `block`."""
    log_weights = logs - proposal.log(positions[:, block])
    for _ in range(times):
        proposed = positions.copy()
        proposed[:, block] = proposal.draw(len(positions), rng)
        new_logs = density.log(proposed)
        new_weights = new_logs - proposal.log(proposed[:, block])
        accepted = log_weights - new_weights < rng.standard_exponential(len(positions))
        positions = np.where(accepted[:, None], proposed, positions)
        logs, log_weights = np.where(accepted, [new_logs, new_weights], [logs, log_weights])
    return positions, logs


@dataclass(frozen=True)
class Line:
    """A histogram that follows the density along one coordinate."""

    edges: Array
    chances: Array  # of each cell

    @classmethod
    def through(cls, density: Density, point: Array, coordinate: int, seen: Array, rng: np.random.Generator) -> Self:
        """Trace the density through `point`: at values that were `seen`, across their range, and where it changes."""

        def along(values: Array) -> Array:
            points = np.tile(point, (len(values), 1))
            points[:, coordinate] = values
            return np.maximum(density.log(points), -1e300)

        low, high = np.quantile(seen, [0.01, 0.99])
        across = rng.uniform(low - (high - low) / 2, high + (high - low) / 2, WALKERS // 2)
        values = np.r_[rng.choice(seen, WALKERS // 2), across]
        edges, logs = _merged(values, along(values))
        for _ in range(REFINEMENTS):
            doubt = np.sqrt(abs(np.diff(np.exp(logs - logs.max()))) * np.diff(edges)) + 1e-300
            values = cls(edges, doubt / doubt.sum()).draw(WALKERS, rng)[:, 0]
            edges, logs = _merged(np.r_[edges, values], np.r_[logs, along(values)])
        # The lower end stands for a cell, or one point on a narrow peak would claim the whole gap beside it.
        masses = np.minimum(logs[:-1], logs[1:]) + np.log(np.diff(edges))
        return cls(edges, 0.98 * softmax(masses) + 0.02 / len(masses))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return np.interp(rng.random((count, 1)), np.r_[0, self.chances.cumsum()], self.edges)

    def log(self, values: Array) -> Array:
        logs = np.r_[-np.inf, np.log(self.chances / np.diff(self.edges)), -np.inf]
        return logs[np.searchsorted(self.edges, values[:, 0])]


def _merged(values: Array, logs: Array) -> tuple[Array, Array]:
    """The distinct values in order, with their log densities."""
    edges, first = np.unique(values, return_index=True)
    return edges, logs[first]


@dataclass(frozen=True)
class Mixture:
    """A mixture of Student distributions."""

    weights: Array  # (component,)
    means: Array  # (component, coordinate)
    roots: Array  # (component, coordinate, coordinate) Cholesky factors of the scale matrices
    degrees: int = 10  # of freedom

    @classmethod
    def fit(cls, values: Array, rng: np.random.Generator) -> Self:
        """By expectation–maximisation. Small components then get extra weight, so that rare modes are offered too."""
        mixture = cls._given(values, _scattered_groups(values, rng))
        for _ in range(FITTING_ROUNDS):
            mixture = cls._given(values, softmax(mixture._component_logs(values), 0))
        weights = mixture.weights**0.7
        return cls(weights / weights.sum(), mixture.means, mixture.roots)

    @classmethod
    def _given(cls, values: Array, membership: Array) -> Self:
        """The components that follow from each value's membership (component, value)."""
        membership = membership[membership.sum(1) > 1.5]
        counts = membership.sum(1)[:, None, None]
        means = membership @ values / counts[:, 0]
        centred = values - means[:, None]
        scatter = (membership[..., None] * centred).mT @ centred / counts
        # Few values say little about correlations, and copies of one value have no variance at all.
        padding = (scatter * values.shape[1] / counts**1.5 + 1e-18 * (1 + means[:, None] ** 2)) * np.eye(means.shape[1])
        return cls(counts.ravel() / counts.sum(), means, np.linalg.cholesky(scatter + padding))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        component = rng.choice(len(self.weights), count, p=self.weights)
        normal = rng.standard_normal((count, self.means.shape[1]))
        for each in np.unique(component):
            normal[component == each] @= self.roots[each].T
        return self.means[component] + normal * np.sqrt(self.degrees / rng.chisquare(self.degrees, (count, 1)))

    def log(self, values: Array) -> Array:
        logs = self._component_logs(values)
        return logs.max(0) + np.log(np.exp(logs - logs.max(0)).sum(0))

    @cached_property
    def _inverse_roots(self) -> Array:
        return np.linalg.inv(self.roots)

    def _component_logs(self, values: Array) -> Array:
        # One component at a time, so that the numbers stay in the processor's cache.
        standard = ((values - mean) @ inverse.T for mean, inverse in zip(self.means, self._inverse_roots, strict=True))
        squares = np.array([np.vecdot(each, each) for each in standard])
        constants = np.log(self.weights) - np.log(np.diagonal(self.roots, axis1=1, axis2=2)).sum(1)
        return constants[:, None] - (self.degrees + values.shape[1]) / 2 * np.log1p(squares / self.degrees)


def _scattered_groups(values: Array, rng: np.random.Generator) -> Array:
    """Each value's membership (group, value) of the nearest of some centres, picked far apart as in k-means++."""
    standard = values / (values.std(0) + 1e-300)
    distances = [((standard - rng.choice(standard)) ** 2).sum(1)]
    while len(distances) < COMPONENTS:
        chance = np.sqrt(np.min(distances, 0)) + 1e-12
        distances.append(((standard - rng.choice(standard, p=chance / chance.sum())) ** 2).sum(1))
    return 1.0 * (np.argmin(distances, 0) == np.arange(COMPONENTS)[:, None])
