"""Hamiltonian Monte Carlo (Neal, 2011) for a population of walkers: the move within a mode.

Its metric comes from the density's curvature around each walker, not from the population's covariance. So it suits
walkers that are in several modes, or not yet in any.
"""

from math import ceil

import numpy as np

from cuewise.generative.trials import Array
from cuewise.inference.reference.general.density import Density

MAX_DENSE = 128  # coordinates, beyond which the metric is diagonal
ACCEPTANCE = 0.75
LENGTH = 1.5  # of a trajectory: about a quarter of an orbit, after which a normal has forgotten its start
MAX_LEAPS = 24
FIRST_SCALES = (1e-8, 3.0)  # a vague prior's width says nothing of the posterior's, and a small scale soon grows
TIMID = 0.1  # the share of walkers that take far shorter steps, in case they are somewhere narrow


class Hamiltonian:
    """The move, with a metric and a step size that `tune` adapts."""

    def __init__(self, positions: Array, rng: np.random.Generator) -> None:
        width = np.clip(np.subtract(*np.quantile(positions, [0.7, 0.3], axis=0)), *FIRST_SCALES)
        self.dense = len(width) <= MAX_DENSE
        self.scale = np.diag(width) if self.dense else width  # from a standard normal to a typical displacement
        self.longest_step = 1.1 * max(len(width), 6) ** -0.25
        self.step = self.longest_step
        self.acceptance = 1.0  # of the latest move
        self.rng = rng

    def tune(self, density: Density, positions: Array) -> Array:
        """Adapt the metric, move, and adapt the step size to how that went."""
        self._adapt_metric(density, positions)
        moved = self.move(density, positions)
        self.step = np.clip(self.step * np.exp(1.5 * (self.acceptance - ACCEPTANCE)), 0.01, self.longest_step)
        return moved

    def move(self, density: Density, positions: Array) -> Array:
        """The positions (walker, coordinate) after one leapfrog trajectory each, accepted or refused."""
        count = len(positions)
        shortening = np.where(self.rng.random(count) < TIMID, 10 ** self.rng.uniform(-2.5, 0, count), 1)
        step = (self.step * shortening * self.rng.uniform(0.7, 1.3, count))[:, None]
        momentum = self.rng.standard_normal(positions.shape)
        log, gradient = density.slope(positions)
        energy = (momentum**2).sum(1) / 2 - log

        proposed = positions
        force = self._force(gradient)
        for _ in range(min(ceil(LENGTH / self.step), MAX_LEAPS)):
            momentum += step / 2 * force
            proposed = proposed + self._displacement(step * momentum)
            log, gradient = density.slope(proposed)
            force = self._force(gradient)
            momentum += step / 2 * force
        accepted = (momentum**2).sum(1) / 2 - log - energy < self.rng.standard_exponential(count)
        self.acceptance = accepted.mean()
        return np.where(accepted[:, None], proposed, positions)

    def _adapt_metric(self, density: Density, positions: Array) -> None:
        """Rescale until a typical displacement changes the force by 1. For a normal density, once is enough."""
        nudged = positions + self._displacement(self.rng.standard_normal(positions.shape))
        change = self._force(density.slope(nudged)[1] - density.slope(positions)[1])
        size = np.linalg.norm(change, axis=1)
        usable = np.isfinite(size) & (size > 0)
        if usable.mean() < 0.25:
            self.scale /= 4
            return
        # The few walkers in the neck of a funnel must not set the scale for all.
        change = change[usable] * np.minimum(1, np.quantile(size[usable], 0.7) / size[usable])[:, None]
        if self.dense:
            squares, directions = np.linalg.eigh(change.T @ change / len(change))
            self.scale = self.scale @ (directions * _correction(squares)) @ directions.T
        else:
            self.scale *= _correction((change**2).mean(0))

    def _displacement(self, momentum: Array) -> Array:
        return momentum @ self.scale.T if self.dense else momentum * self.scale

    def _force(self, gradient: Array) -> Array:
        return gradient @ self.scale if self.dense else gradient * self.scale


def _correction(squared_curvature: Array) -> Array:
    """The factor that brings a curvature to 1, limited because a flat direction would call for an infinite one."""
    return np.clip(squared_curvature, 3.0**-4, 1e3**4) ** -0.25
