"""Multistart optimisation with basin hopping (Wales & Doye, 1997, Journal of Physical Chemistry A): the search for the
highest of a likelihood's peaks.

It goes in rounds. In each, a pool of people climbs from new, independent starts. It also hops, from its best
point so far, with a few parameters drawn afresh, which finds narrow peaks that starts seldom reach. The search goes on
until it has made its starts and has found its best peak twice. It does not end sooner where all the early starts
agree, since a broad peak can draw them all away from a narrow and higher one.

Every pool gets the same random numbers and stops by its own results, so its fit does not depend on the others.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.stats.qmc import Halton

from cuewise.comparisons.workbench.fitting.optimisers import BRISK, THOROUGH
from cuewise.comparisons.workbench.fitting.surface import Surface
from cuewise.generative.parameters import Parameter
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array

STARTS = Parameter("starts", 64, "the fewest points that a search starts from", "[1, 1000]")
SCREENED = 16  # each start is the best of this many points in its own part of the search ranges
SAME = 0.1  # log-likelihoods that are this close count as one peak's
ROUND = 8  # starts in a round, and as many hops
FURTHER_ROUNDS = 4  # after which a search that has not converged gives up


def scattered(parameters: int, count: int, seed: int) -> Array:
    """Points (point, parameter) all over the unit box. Some are on its faces, as peaks often are."""
    return _with_faces(Halton(parameters, seed=stream(seed, "search")).random(count))


def _with_faces(uniforms: Array) -> Array:
    return np.clip(1.2 * uniforms - 0.1, 0, 1)


class Search:
    """Every pool's search, with all the points that it has seen."""

    def __init__(self, surface: Surface, starts: int | None, seed: int) -> None:
        is_random = surface.likelihood.space.learner.random  # a long search would only fit its runs' noise
        starts = starts or (ROUND if is_random else int(STARTS.default))
        self.surface = surface
        self.starts = min(starts, ROUND)  # in each round
        self.least_rounds = math.ceil(starts / ROUND)
        self.most_rounds = self.least_rounds + (0 if is_random else FURTHER_ROUNDS)
        self.everyone = np.arange(len(surface.counts))
        self.dimensions = len(surface.likelihood.space.free)
        self.points = np.empty((0, len(self.everyone), self.dimensions))  # (point, pool, parameter)
        self.values = np.empty((0, len(self.everyone)))  # (point, pool); −∞ where the pool did not go
        self._kinds = np.empty(0, str)  # (point,) "screened", or how the climb that ended there began
        self._rng = stream(seed, "search")
        self._centres = Halton(self.dimensions, seed=self._rng)
        self._offsets = Halton(self.dimensions, seed=self._rng)

    @property
    def top(self) -> Array:
        """(pool,) the highest value that a climb has reached."""
        return self.values[self._kinds != "screened"].max(0, initial=-np.inf)

    @property
    def best(self) -> Array:
        """(pool, parameter) where that is."""
        return self.points[self._best_climb, self.everyone]

    @property
    def _best_climb(self) -> Array:
        return np.where(self._kinds[:, None] == "screened", -np.inf, self.values).argmax(0)

    @property
    def converged(self) -> Array:
        """(pool,) whether the best peak was found twice, independently. A hop counts only if it was first there."""
        is_there = (self.values > self.top - SAME) & (self._kinds != "screened")[:, None]
        by_a_hop = is_there.any(0) & (self._kinds[is_there.argmax(0)] == "hop")
        return is_there[self._kinds == "start"].sum(0) + by_a_hop > 1

    def run(self, done: Callable[[int], None]) -> None:
        """Search to the end, and tell `done` how many pools stop after each round."""
        searching = self.everyone
        for number in range(1, self.most_rounds + 1):
            start = self._new_starts(searching)
            hops = self._hops(searching) if number > 1 and self.dimensions > 1 else start[:0]
            self._climb(np.r_[start, hops], searching, ["start"] * len(start) + ["hop"] * len(hops))
            if number < self.least_rounds:
                continue
            is_last = number == self.most_rounds
            self._finish(searching[self.converged[searching] | is_last])
            stops = self.converged[searching] | is_last  # asked again, since the very top may leave the others behind
            done(int(stops.sum()))
            if not len(searching := searching[~stops]):
                return

    def move_to(self, points: Array, pools: Array) -> None:
        """Go on from `points` (point, pool, parameter) that were found in some other way."""
        self._climb(points, pools, ["hop"] * len(points))
        self._finish(pools)

    def peaks(self, pool: int, count: int) -> Array:
        """One pool's highest peaks (peak, parameter), up to `count`, no two of which are of the same height."""
        climbs = np.flatnonzero(self._kinds != "screened")
        kept: list[int] = []
        for climb in climbs[np.argsort(-self.values[climbs, pool], kind="stable")]:
            if not kept or self.values[climb, pool] < self.values[kept[-1], pool] - SAME:
                kept.append(climb)
        return self.points[kept[:count], pool]

    def _climb(self, start: Array, pools: Array, kinds: list[str]) -> None:
        """Climb from each `start` (climb, pool, parameter), far enough to tell whether it leads to the best peak."""
        rows = np.tile(pools, len(start))
        tops = self.surface.ascend(np.concatenate(start), rows, BRISK, to_beat=self.top[rows])
        self._note(tops.point.reshape(start.shape), tops.value.reshape(len(start), -1), pools, kinds)

    def _finish(self, pools: Array) -> None:
        """Take each pool's best climb to the very top."""
        if len(pools):
            best = self._best_climb[pools], pools
            self.points[best], self.values[best] = self.surface.ascend(self.points[best], pools, THOROUGH)

    def _new_starts(self, pools: Array) -> Array:
        """New starts (start, pool, parameter), each the best of a band of points around its own centre."""
        offsets = (self._offsets.random(SCREENED) - 0.5) / self.starts ** (1 / self.dimensions)
        bands = np.clip(self._centres.random(self.starts)[:, None] + offsets, 0, 1)
        heights = self.surface.table(np.concatenate(bands), pools).T
        self._note(np.concatenate(bands)[:, None], heights, pools, ["screened"] * len(heights))
        return bands[np.arange(self.starts)[:, None], heights.reshape(self.starts, SCREENED, -1).argmax(1)]

    def _hops(self, pools: Array) -> Array:
        """The best points (hop, pool, parameter), each with up to half of its parameters drawn afresh."""
        shape = (self.starts, 1, self.dimensions)
        how_many = self._rng.integers(1, math.ceil(self.dimensions / 2), (self.starts, 1, 1), endpoint=True)
        is_redrawn = self._rng.random(shape).argsort(-1) < how_many
        return np.where(is_redrawn, _with_faces(self._rng.random(shape)), self.best[pools])

    def _note(self, points: Array, values: Array, pools: Array, kinds: list[str]) -> None:
        new = slice(len(self.values), None)
        self.points = np.pad(self.points, ((0, len(kinds)), (0, 0), (0, 0)))
        self.values = np.pad(self.values, ((0, len(kinds)), (0, 0)), constant_values=-np.inf)
        self.points[new, pools] = points
        self.values[new, pools] = values
        self._kinds = np.r_[self._kinds, kinds]
