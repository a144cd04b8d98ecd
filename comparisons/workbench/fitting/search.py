"""The search for the highest of a likelihood's peaks: multistart, with basin hopping and a stopping rule.

It goes in rounds. In each, a party climbs from some new, independent starts. It also hops: it climbs from its best
place so far, with a few parameters drawn afresh, which finds narrow peaks that starts seldom reach. The search goes on
until it has made its starts and has found its best peak twice. It does not end sooner where all the early starts
agree, since a broad peak can draw them all away from a narrow and higher one.

Every party gets the same random numbers and stops by its own results, so its fit does not depend on the others.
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

STARTS = Parameter("starts", 64, "the fewest places that a search starts from", "[1, 1000]")
SCOUTS = 16  # each start is the best of this many points in its own part of the search ranges
SAME = 0.1  # log-likelihoods that are this close count as one peak's
ROUND = 8  # starts in a round, and as many hops
FURTHER_ROUNDS = 4  # after which a search that has not converged gives up


def scattered(parameters: int, count: int, seed: int) -> Array:
    """Places (place, parameter) all over the unit box. Some are on its faces, as peaks often are."""
    return _with_faces(Halton(parameters, seed=stream(seed, "search")).random(count))


def _with_faces(uniforms: Array) -> Array:
    return np.clip(1.2 * uniforms - 0.1, 0, 1)


class Search:
    """Every party's search, with all the places that it has seen."""

    def __init__(self, surface: Surface, starts: int | None, seed: int) -> None:
        is_random = surface.likelihood.candidate.learner.random  # a long search would only fit its runs' noise
        starts = starts or (ROUND if is_random else int(STARTS.default))
        self.surface = surface
        self.starts = min(starts, ROUND)  # in each round
        self.least_rounds = math.ceil(starts / ROUND)
        self.most_rounds = self.least_rounds + (0 if is_random else FURTHER_ROUNDS)
        self.everyone = np.arange(len(surface.counts))
        self.dimensions = len(surface.likelihood.candidate.free)
        self.places = np.empty((0, len(self.everyone), self.dimensions))  # (place, party, parameter)
        self.values = np.empty((0, len(self.everyone)))  # (place, party); −∞ where the party did not go
        self._kinds = np.empty(0, str)  # (place,) "scout", or how the climb that ended there began
        self._rng = stream(seed, "search")
        self._centres = Halton(self.dimensions, seed=self._rng)
        self._offsets = Halton(self.dimensions, seed=self._rng)

    @property
    def top(self) -> Array:
        """(party,) the highest value that a climb has reached."""
        return self.values[self._kinds != "scout"].max(0, initial=-np.inf)

    @property
    def best(self) -> Array:
        """(party, parameter) where that is."""
        return self.places[self._best_climb, self.everyone]

    @property
    def _best_climb(self) -> Array:
        return np.where(self._kinds[:, None] == "scout", -np.inf, self.values).argmax(0)

    @property
    def converged(self) -> Array:
        """(party,) whether the best peak was found twice, independently. A hop counts only if it was first there."""
        is_there = (self.values > self.top - SAME) & (self._kinds != "scout")[:, None]
        by_a_hop = is_there.any(0) & (self._kinds[is_there.argmax(0)] == "hop")
        return is_there[self._kinds == "start"].sum(0) + by_a_hop > 1

    def run(self, done: Callable[[int], None]) -> None:
        """Search to the end, and tell `done` how many parties stop after each round."""
        searching = self.everyone
        for number in range(1, self.most_rounds + 1):
            start = self._scout(searching)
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

    def move_to(self, places: Array, parties: Array) -> None:
        """Go on from `places` (party, parameter) that were found in some other way, and are higher than the best."""
        self._climb(places[None], parties, ["hop"])
        self._finish(parties)

    def _climb(self, start: Array, parties: Array, kinds: list[str]) -> None:
        """Climb from each `start` (climb, party, parameter), far enough to tell whether it leads to the best peak."""
        lanes = np.tile(parties, len(start))
        found = self.surface.ascend(np.concatenate(start), lanes, BRISK, to_beat=self.top[lanes])
        self._note(found.position.reshape(start.shape), found.value.reshape(len(start), -1), parties, kinds)

    def _finish(self, parties: Array) -> None:
        """Take each party's best climb to the very top."""
        if len(parties):
            best = self._best_climb[parties], parties
            self.places[best], self.values[best] = self.surface.ascend(self.places[best], parties, THOROUGH)

    def _scout(self, parties: Array) -> Array:
        """New starts (start, party, parameter), each the best of a band of points around its own centre."""
        offsets = (self._offsets.random(SCOUTS) - 0.5) / self.starts ** (1 / self.dimensions)
        bands = np.clip(self._centres.random(self.starts)[:, None] + offsets, 0, 1)
        heights = self.surface.table(np.concatenate(bands), parties).T
        self._note(np.concatenate(bands)[:, None], heights, parties, ["scout"] * len(heights))
        return bands[np.arange(self.starts)[:, None], heights.reshape(self.starts, SCOUTS, -1).argmax(1)]

    def _hops(self, parties: Array) -> Array:
        """The best places (hop, party, parameter), each with up to half of its parameters drawn afresh."""
        shape = (self.starts, 1, self.dimensions)
        how_many = self._rng.integers(1, math.ceil(self.dimensions / 2), (self.starts, 1, 1), endpoint=True)
        is_redrawn = self._rng.random(shape).argsort(-1) < how_many
        return np.where(is_redrawn, _with_faces(self._rng.random(shape)), self.best[parties])

    def _note(self, places: Array, values: Array, parties: Array, kinds: list[str]) -> None:
        new = slice(len(self.values), None)
        self.places = np.pad(self.places, ((0, len(kinds)), (0, 0), (0, 0)))
        self.values = np.pad(self.values, ((0, len(kinds)), (0, 0)), constant_values=-np.inf)
        self.places[new, parties] = places
        self.values[new, parties] = values
        self._kinds = np.r_[self._kinds, kinds]
