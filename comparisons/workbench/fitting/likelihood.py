"""A learner's likelihood for many people and many sets of parameters.

A row is one person under one set of parameters. The rows of a cohort run side by side, in batches of one width.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

from cuewise.comparisons.space import ParameterSpace
from cuewise.comparisons.workbench.fitting.candidates import mixes_in_lapses, runs_averaged
from cuewise.comparisons.workbench.fitting.cohorts import Cohort, Crowd, cohorts, in_table
from cuewise.comparisons.workbench.fitting.one_person import Constants, Local, OnePerson, Report, information
from cuewise.comparisons.workbench.fitting.responses import Choice, Response
from cuewise.generative import limits
from cuewise.generative.parameters import Values
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array, Sizes, Trials, take
from cuewise.inference import runner
from cuewise.inference.jax_helpers import float64, in_batches, jit_program, keys, power_of_two_above

WIDTH = 128  # rows at once; fewer if their states would overflow the cache, or their trials the memory
SEARCH_WIDTH = 32  # in a search, whose last few rows would leave a wider batch mostly empty
COSTLY_WIDTH = 4  # in a search with a costly learner, whose every row fills the processor
SETS = 64  # of parameters in one row, where a person has very many
SECANT = 0.03  # the half-width over which a learner with discrete steps is given a slope
LONG_TEST = 0.25  # the share of the trials from which a final test is worth running apart

_information_in_rows = jax.jit(jax.vmap(information))


def _in_rows(method: Callable, form: OnePerson, constants: Constants, free: Array, *person: Any) -> Any:
    one = partial(method, form, constants)
    return jax.vmap(one if free.ndim == 2 else jax.vmap(one, (0, None, None)))(free, *person)


_compiled_in_rows = jit_program(_in_rows, static_argnums=(0, 1))


def compiled_form(space: ParameterSpace, trials: Trials, seed: int, is_unbroken: bool) -> tuple[OnePerson, Values]:
    """The form in which a learner runs on these stacked trials, and the fixed parameters that are left to pass it."""
    static = {each.name for each in space.learner.parameters if each.static}
    across_ranges = {
        parameter.name: parameter.from_unit(stream(seed, "checks", number).random((256, 1)))
        for number, parameter in enumerate(space.free)
    }
    learner = space.learner
    if is_unbroken:  # by restarts, which a fast path may count on
        learner = runner.fastest(learner, space.defaults | across_ranges, trials)
    form = OnePerson(
        learner,
        tuple((name, value) for name, value in space.fixed.items() if name in static),
        space.names,
        mixes_in_lapses(space, trials),
    )
    return form, {name: np.float64(value) for name, value in space.fixed.items() if name not in static}


class Likelihood:
    """A learner's likelihood for a crowd.

    Its methods take the free parameters (row, parameter), and `who` (row,), the person in each row. `pointwise`
    and `total` also take several sets for each (row, set, parameter), which is faster, as sets share some work.

    Args:
        space: The learner and its free parameters.
        crowd: The people.
        seed: Fixes the runs of a random learner.
        draw: Each number gives other runs.
        runs: How many, if not as the space says.
    """

    def __init__(self, space: ParameterSpace, crowd: Crowd, seed: int, draw: int = 0, runs: int | None = None) -> None:
        self.space = space
        self.observed = crowd.observed
        self.sizes = crowd.trials.sizes
        self.everyone = np.arange(len(crowd.columns))
        run_keys = keys(stream(seed, "learner", draw), runs or runs_averaged(space))
        self._parts = [_OfCohort(space, cohort, run_keys, seed) for cohort in cohorts(crowd)]
        self.width = min(part.width for part in self._parts)

    def report(self, free: Array) -> Report:
        """The report on everyone, each with their own parameters."""
        return self._by_cohort(partial(_OfCohort.report, table=self.sizes), free, self.everyone)[1]

    def response(self, free: Array, who: Array) -> Response:
        """The distribution of each row's responses, from which to draw some."""
        return self._by_cohort(partial(_OfCohort.report, table=self.sizes), free, who)[0]

    def pointwise(self, free: Array, who: Array) -> Array:
        """The log-likelihood (row, trial); −∞ once the learner has diverged."""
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
        """These people's log-likelihood (person, set), at the same sets of parameters (set, parameter)."""
        free = np.broadcast_to(free, (len(who), *free.shape))
        return in_batches(lambda sets: self.total(free[:, sets], who).T, free.shape[1], SETS).T

    def local(self, point: Array, who: Array) -> Local:
        """The log-likelihood and its slopes at each row's `point` in the unit box, and along that box's axes."""
        method = _OfCohort.by_autodiff if self.space.learner.differentiable else _OfCohort.by_secants
        with np.errstate(all="ignore"):
            return self._by_cohort(method, point, who).where_finite()

    def _by_cohort(self, method: Callable, free: Array, who: Array) -> Any:
        """Each cohort does its own rows, which are then put back in order."""
        outputs, order = [], []
        for part in self._parts:
            if len(rows := np.flatnonzero(np.isin(who, part.cohort.members))):
                outputs.append(method(part, free[rows], np.searchsorted(part.cohort.members, who[rows])))
                order.append(rows)
        if len(outputs) == 1:
            return outputs[0]
        back = np.argsort(np.concatenate(order))
        return jax.tree.map(lambda *each: np.concatenate(each)[back], *outputs)


class _OfCohort:
    """The likelihood for one cohort. Here `who` counts among its members."""

    def __init__(self, space: ParameterSpace, cohort: Cohort, run_keys: Array, seed: int) -> None:
        self.space = space
        self.cohort = cohort
        self.seed = seed
        self.plain, fixed = compiled_form(space, cohort.trials, seed, is_unbroken=cohort.observed.restarts is None)
        self.constants: Constants = (fixed, run_keys)
        self.width = self._widest()

    def report(self, free: Array, who: Array, table: Sizes) -> tuple[Response, Report]:
        """With the table's columns. A person cannot choose others' outcomes, and has no beliefs about their cues."""
        response, report = self._run(OnePerson.report, self.plain, free, who)
        cues, outcomes = self.cohort.cues[who], self.cohort.outcomes[who]
        answers = np.c_[outcomes, np.full(len(who), table.outcomes)]
        choice = Choice(in_table(response.choice.logs, answers, table.outcomes + 1, -np.inf))
        return response._replace(choice=choice), report._replace(
            choices=in_table(report.choices, answers, table.outcomes + 1, 0.0),
            prediction=in_table(report.prediction, outcomes, table.outcomes, np.nan),
            attention=None if report.attention is None else in_table(report.attention, cues, table.cues, np.nan),
        )

    def pointwise(self, free: Array, who: Array) -> Array:
        return self._run(OnePerson.pointwise, self.fast, free, who)

    def traceable_total(self, free: Array) -> Array:
        people = self.cohort.trials, self.cohort.observed
        return _in_rows(OnePerson.pointwise, self.plain, self.constants, free, *people).sum()

    def by_autodiff(self, point: Array, who: Array) -> Local:
        from_unit = self.space.from_unit
        value, gradient, fisher = self._run(OnePerson.local, self.fast, from_unit(point), who)
        stretch = (from_unit(point + 1e-6) - from_unit(point - 1e-6)) / 2e-6
        return Local(value, gradient * stretch, fisher * stretch[:, None] * stretch[:, :, None])

    @float64
    def by_secants(self, point: Array, who: Array) -> Local:
        """By central differences. The points must lie at least SECANT inside the box."""

        def terms(shift: Array) -> tuple[Array, Array, Array]:
            return self._run(OnePerson.terms, self.fast, self.space.from_unit(point + shift), who)

        def secant(part: int) -> Array:
            return np.stack([(above[part] - below[part]) / (2 * SECANT) for above, below in neighbours], -1)

        neighbours = [(terms(shift), terms(-shift)) for shift in SECANT * np.eye(point.shape[1])]
        value, _, weights = terms(0.0)
        return Local(value, secant(0), np.asarray(_information_in_rows(secant(1), weights)))

    @cached_property
    def fast(self) -> OnePerson:
        """The form that skips learning in a long final test, if that changes nothing. Reports never do."""
        trials = self.cohort.trials
        final_test = int(np.flatnonzero(trials.feedback.any((0, 2))).max(initial=0)) + 1
        if self.cohort.observed.restarts is not None or final_test > (1 - LONG_TEST) * trials.sizes.trials:
            return self.plain
        fast = replace(self.plain, final_test=final_test)
        members = np.arange(len(trials.cues))
        free = self.space.from_unit(stream(self.seed, "checks").random((len(members), SETS, len(self.plain.names))))
        by_fast = self._run(OnePerson.pointwise, fast, free, members)
        for tried in range(SETS // 16):
            expected = self._run(OnePerson.report, self.plain, free[:, tried], members)[1].pointwise
            if not np.allclose(by_fast[:, tried], expected, rtol=1e-6, atol=1e-7, equal_nan=True):
                return self.plain
        return fast

    @float64
    def _run(self, method: Callable, form: OnePerson, free: Array, who: Array) -> Any:
        """A method of `OnePerson`, in batches. Each has one width, since every width must be compiled."""
        members = len(self.cohort.members)
        is_costly = form.learner.costly
        if free.ndim == 3:
            width = 1 if is_costly else min(members, max(1, 4 * self.width // free.shape[1]))
        elif method is OnePerson.report:
            width = min(self.width, power_of_two_above(members))
        else:
            width = min(self.width, COSTLY_WIDTH if is_costly else SEARCH_WIDTH, power_of_two_above(8 * members))

        def batch(rows: Array) -> Any:
            people = take(self.cohort.trials, who[rows]), self.cohort.observed.of(who[rows])
            return _compiled_in_rows(method, form, self.constants, free[rows], *people)

        return in_batches(batch, len(who), width)

    def _widest(self) -> int:
        """The most rows that may run at once, as a power of two."""
        sizes = self.cohort.trials.sizes
        _, run_keys = self.constants
        state_bytes = len(run_keys) * runner.state_bytes(self.plain.learner, self.space.defaults, sizes)
        trial_bytes = 8 * sizes.trials * (sizes.cues + 8 * len(run_keys) * sizes.outcomes)
        return limits.batch_width(WIDTH, state_bytes, trial_bytes)
