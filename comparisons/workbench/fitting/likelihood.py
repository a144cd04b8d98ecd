"""A learner's likelihood for many people and many sets of parameters.

A "lane" is one person under one set of parameters. The lanes of a cohort run side by side, in batches of one width.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

from cuewise.comparisons.workbench.fitting.candidates import Candidate
from cuewise.comparisons.workbench.fitting.cohorts import Cohort, Columns, cohorts, in_table
from cuewise.comparisons.workbench.fitting.lane import Lane, Local, Report, Shared, information
from cuewise.comparisons.workbench.fitting.responses import Choice
from cuewise.generative import limits
from cuewise.generative.people import Observed
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array, Sizes, Trials, take
from cuewise.inference import runner
from cuewise.inference.jax_helpers import float64, in_batches, keys, power_of_two_above

WIDTH = 128  # lanes at once; fewer if their states would overflow the cache, or their trials the memory
SEARCH_WIDTH = 32  # in a search, whose last few lanes would leave a wider batch mostly empty
SETS = 64  # of parameters in one lane, where a person has very many
SECANT = 0.03  # the half-width over which a learner with discrete steps is given a slope
LONG_TEST = 0.25  # the share of the trials from which a final test is worth running apart

_information_of_lanes = jax.jit(jax.vmap(information))


@partial(jax.jit, static_argnums=(0, 1))
def _lanes(method: Callable, lane: Lane, shared: Shared, free: Array, *person: Any) -> Any:
    one = partial(method, lane, shared)
    return jax.vmap(one if free.ndim == 2 else jax.vmap(one, (0, None, None)))(free, *person)


class Likelihood:
    """A candidate's likelihood for stacked `trials` and what was `observed` on them.

    Its methods take the free parameters (lane, parameter), and `who` (lane,), the person in each lane. `pointwise`
    and `total` also take several sets for each (lane, set, parameter), which is faster, as sets share some work.
    `columns` are each person's own cues and outcomes; by default, all of them.
    """

    def __init__(
        self,
        candidate: Candidate,
        trials: Trials,
        observed: Observed,
        seed: int,
        columns: Sequence[Columns] = (),
        draw: int = 0,
        runs: int | None = None,
    ) -> None:
        self.candidate = candidate
        self.observed = observed
        self.sizes = trials.sizes
        self.everyone = np.arange(len(trials.cues))
        columns = columns or [(tuple(range(self.sizes.cues)), tuple(range(self.sizes.outcomes)))] * len(self.everyone)
        run_keys = keys(stream(seed, "learner", draw), runs or candidate.runs)
        self._parts = [_OfCohort(candidate, each, run_keys, seed) for each in cohorts(trials, observed, columns)]
        self.width = min(part.width for part in self._parts)

    def report(self, free: Array, who: Array | None = None) -> Report:
        """The report on each lane; by default, on everyone, each with their own parameters."""
        return self._by_cohort(partial(_OfCohort.report, table=self.sizes), free, self.everyone if who is None else who)

    def pointwise(self, free: Array, who: Array) -> Array:
        """The log-likelihood (lane, trial); −∞ once the learner has diverged."""
        return np.fmax(self._by_cohort(_OfCohort.pointwise, free, who), -np.inf)

    def of_sets(self, free: Array, person: int) -> Array:
        """One person's log-likelihood (set, trial) under very many sets of parameters."""
        sets = np.resize(free, (math.ceil(len(free) / SETS), SETS, free.shape[1]))
        return np.concatenate(self.pointwise(sets, np.full(len(sets), person)))[: len(free)]

    def total(self, free: Array, who: Array) -> Array:
        return self.pointwise(free, who).sum(-1)

    def traceable_total(self, free: Array) -> Array:
        """Everyone's log-likelihood, added up, in a form that JAX can differentiate. It runs in one batch."""
        return sum(part.traceable_total(free[part.cohort.members]) for part in self._parts)

    def table(self, free: Array, who: Array) -> Array:
        """These people's log-likelihood (person, set) under the same sets of parameters (set, parameter)."""

        def batch(sets: Array) -> Array:
            return self.total(np.tile(free[sets], (len(who), 1, 1)), who).T

        return in_batches(batch, len(free), SETS).T

    def local(self, to_free: Callable[[Array], Array], position: Array, who: Array) -> Local:
        """The log-likelihood and its slopes along `position`, which `to_free` maps to the parameters, one to one."""
        method = _OfCohort.by_autodiff if self.candidate.smooth else _OfCohort.by_secants
        with np.errstate(all="ignore"):
            found = self._by_cohort(partial(method, to_free=to_free), position, who)
            sound = np.isfinite(found.value + found.gradient.sum(1) + found.information.sum((1, 2)))
        return Local(
            np.where(sound, found.value, -np.inf),
            np.where(sound[:, None], found.gradient, 0.0),
            np.where(sound[:, None, None], found.information, 0.0),
        )

    def _by_cohort(self, method: Callable, free: Array, who: Array) -> Any:
        """Each cohort does its own lanes, which are then put back in order."""
        found, order = [], []
        for part in self._parts:
            if len(lanes := np.flatnonzero(np.isin(who, part.cohort.members))):
                found.append(method(part, free[lanes], np.searchsorted(part.cohort.members, who[lanes])))
                order.append(lanes)
        if len(found) == 1:
            return found[0]
        back = np.argsort(np.concatenate(order))
        return jax.tree.map(lambda *each: np.concatenate(each)[back], *found)


class _OfCohort:
    """The likelihood for one cohort. Here `who` counts among its members."""

    def __init__(self, candidate: Candidate, cohort: Cohort, run_keys: Array, seed: int) -> None:
        self.candidate = candidate
        self.cohort = cohort
        self.seed = seed
        static = {each.name for each in candidate.learner.parameters if each.static}
        across_ranges = {
            each.name: each.from_unit(stream(seed, "checks", n).random((256, 1)))
            for n, each in enumerate(candidate.free)
        }
        learner = candidate.learner
        if cohort.observed.restarts is None:  # a tuned form may count on an unbroken sequence
            learner = runner.fastest(learner, candidate.defaults | across_ranges, cohort.trials)
        self.lane = Lane(
            learner,
            tuple((name, value) for name, value in candidate.fixed.items() if name in static),
            candidate.names,
            candidate.lapses(cohort.trials),
        )
        fixed = {name: np.float64(value) for name, value in candidate.fixed.items() if name not in static}
        self.shared: Shared = (fixed, run_keys)
        self.width = self._widest()

    def report(self, free: Array, who: Array, table: Sizes) -> Report:
        """With the table's columns. A person cannot choose others' outcomes, and has no beliefs about their cues."""
        own = self._run(Lane.report, self.lane, free, who)
        cues, outcomes = self.cohort.cues[who], self.cohort.outcomes[who]
        answers = np.c_[outcomes, np.full(len(who), table.outcomes)]
        choice = Choice(in_table(own.response.choice.logs, answers, table.outcomes + 1, -np.inf))
        return own._replace(
            response=own.response._replace(choice=choice),
            choices=in_table(own.choices, answers, table.outcomes + 1, 0.0),
            prediction=in_table(own.prediction, outcomes, table.outcomes, np.nan),
            attention=None if own.attention is None else in_table(own.attention, cues, table.cues, np.nan),
        )

    def pointwise(self, free: Array, who: Array) -> Array:
        return self._run(Lane.pointwise, self.fast_lane, free, who)

    def traceable_total(self, free: Array) -> Array:
        return _lanes(Lane.pointwise, self.lane, self.shared, free, self.cohort.trials, self.cohort.observed).sum()

    def by_autodiff(self, position: Array, who: Array, to_free: Callable[[Array], Array]) -> Local:
        value, gradient, fisher = self._run(Lane.local, self.fast_lane, to_free(position), who)
        stretch = (to_free(position + 1e-6) - to_free(position - 1e-6)) / 2e-6
        return Local(value, gradient * stretch, fisher * stretch[:, None] * stretch[:, :, None])

    @float64
    def by_secants(self, position: Array, who: Array, to_free: Callable[[Array], Array]) -> Local:
        def terms(shift: Array) -> tuple[Array, Array, Array]:
            return self._run(Lane.terms, self.fast_lane, to_free(position + shift), who)

        def secant(part: int) -> Array:
            return np.stack([(above[part] - below[part]) / (2 * SECANT) for above, below in sides], -1)

        sides = [(terms(shift), terms(-shift)) for shift in SECANT * np.eye(position.shape[1])]
        value, _, weights = terms(0.0)
        return Local(value, secant(0), np.asarray(_information_of_lanes(secant(1), weights)))

    @cached_property
    def fast_lane(self) -> Lane:
        """The lane that skips learning in a long final test, if that changes nothing. Reports never do."""
        trials = self.cohort.trials
        final_test = int(np.flatnonzero(trials.feedback.any((0, 2))).max(initial=0)) + 1
        if self.cohort.observed.restarts is not None or final_test > (1 - LONG_TEST) * trials.sizes.trials:
            return self.lane
        fast = replace(self.lane, final_test=final_test)
        members = np.arange(len(trials.cues))
        free = self.candidate.from_unit(stream(self.seed, "checks").random((len(members), SETS, len(self.lane.names))))
        found = self._run(Lane.pointwise, fast, free, members)
        for tried in range(SETS // 16):
            expected = self._run(Lane.report, self.lane, free[:, tried], members).pointwise
            if not np.allclose(found[:, tried], expected, rtol=1e-6, atol=1e-7, equal_nan=True):
                return self.lane
        return fast

    @float64
    def _run(self, method: Callable, lane: Lane, free: Array, who: Array) -> Any:
        """A method of `Lane`, in batches. Each has one width, since every width must be compiled."""
        members = len(self.cohort.members)
        if free.ndim == 3:
            width = min(members, max(1, 4 * self.width // free.shape[1]))
        elif method is Lane.report:
            width = min(self.width, power_of_two_above(members))
        else:
            width = min(self.width, SEARCH_WIDTH, power_of_two_above(8 * members))

        def batch(lanes: Array) -> Any:
            people = take(self.cohort.trials, who[lanes]), self.cohort.observed.of(who[lanes])
            return _lanes(method, lane, self.shared, free[lanes], *people)

        return in_batches(batch, len(who), width)

    def _widest(self) -> int:
        """The most lanes that may run at once, as a power of two."""
        sizes = self.cohort.trials.sizes
        _, run_keys = self.shared
        state_bytes = len(run_keys) * runner.state_bytes(self.lane.learner, self.candidate.defaults, sizes)
        trial_bytes = 8 * sizes.trials * (sizes.cues + 8 * len(run_keys) * sizes.outcomes)
        return limits.batch_width(WIDTH, state_bytes, trial_bytes)
