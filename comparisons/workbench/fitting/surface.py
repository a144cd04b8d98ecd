"""The log-likelihood over the unit box of the search ranges, and the way up it from a given place."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cuewise.comparisons.workbench.fitting.lane import Local
from cuewise.comparisons.workbench.fitting.likelihood import Likelihood
from cuewise.comparisons.workbench.fitting.optimisers import Effort, Maximum, compass_search, damped_newton
from cuewise.generative.trials import Array


class Surface(NamedTuple):
    """There is a surface for each party: people who share their parameters, each counted some number of times.

    A party is one person, or everyone, or a bootstrap's resample of them.
    """

    likelihood: Likelihood
    counts: Array  # (party, person)
    alive: Callable[[], None] = lambda: None  # is called after each step of a search

    def table(self, places: Array, parties: Array | slice = slice(None)) -> Array:
        """These parties' values (party, place) at the same `places` (place, parameter)."""
        who = np.flatnonzero(self.counts[parties].any(0))
        counts = self.counts[parties][:, who]
        logs = self.likelihood.table(self._to_free(places), who)
        has_diverged = np.isinf(logs)
        return np.where(counts @ has_diverged > 0, -np.inf, counts @ np.where(has_diverged, 0, logs))

    def total(self, position: Array, party: Array) -> Array:
        lane, person = np.nonzero(self.counts[party])
        return self._sum_over_members(self.likelihood.total(self._to_free(position[lane]), person), party)

    def local(self, position: Array, party: Array) -> Local:
        lane, person = np.nonzero(self.counts[party])
        members = self.likelihood.local(self._to_free, position[lane], person)
        return Local(*(self._sum_over_members(part, party) for part in members))

    def ascend(
        self, start: Array, party: Array, effort: Effort, held: Array | None = None, to_beat: Array | float = -np.inf
    ) -> Maximum:
        """The top above each `start`, without changing what is `held` (lane, parameter)."""
        movable = np.ones(start.shape, bool) if held is None else ~held

        def local(position: Array, lanes: Array) -> Local:
            value, gradient, information = self.local(position, party[lanes])
            on = movable[lanes]
            self.alive()
            return Local(value, gradient * on, information * on[:, None] * on[:, :, None])

        def total(position: Array, lanes: Array) -> Array:
            self.alive()
            return self.total(position, party[lanes])

        with np.errstate(invalid="ignore", over="ignore"):  # a learner that diverges gives −∞
            if self.likelihood.candidate.smooth:
                return damped_newton(local, start, effort, to_beat)
            return compass_search(total, start, movable, effort, to_beat)

    def _to_free(self, position: Array) -> Array:
        candidate = self.likelihood.candidate  # a secant could reach past a bound, to a value that is not valid
        return candidate.from_unit(position if candidate.smooth else position.clip(0, 1))

    def _sum_over_members(self, members: Array, party: Array) -> Array:
        counts = self.counts[party]
        sizes = np.count_nonzero(counts, axis=1)
        return np.add.reduceat((members.T * counts[counts > 0]).T, np.cumsum(sizes) - sizes)
