"""The learner's side of a verdict: the sizes of a design's claims, in enough runs to decide them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import jax
import numpy as np

from cuewise.comparisons.runs import measure_runs
from cuewise.comparisons.verdicts import rules
from cuewise.comparisons.verdicts.claim_sizes import ENOUGH_RUNS, FEWEST_RUNS, Claims, Measures, mean_sizes
from cuewise.generative import limits
from cuewise.generative.designs.design import Design
from cuewise.generative.errors import InputError, argument
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Schedule
from cuewise.inference import streaming
from cuewise.inference.learner import Learner

RUNS = Parameter("runs", 1, "how many orders to judge", "[1, 10000]")
GROWTH = 4  # times the runs so far, while a claim is undecided
MOST_RUNS = GROWTH**2 * ENOUGH_RUNS
MOST_TRIALS = 2e6  # over all runs. The budget is not a time, so that a seed gives one result on any machine
STATE_BYTES = 10_000  # a trial counts once for each such part of the learner's state
RANDOM_COST = 100  # and at least this often, if the learner is random, as a particle filter is


@dataclass(frozen=True)
class LearnerRuns:
    """A learner's runs of a design, from run 1 on."""

    design: Design
    learner: Learner
    parameters: Values
    order: str
    seed: int
    most: int  # the runs that the budget allows
    claims: list[Claims]  # for each run
    measures: Measures
    outputs: list[dict[str, Any]]  # for each group: the predictions, probabilities and cautions (run, trial, ...)

    @classmethod
    def until_decided(
        cls,
        design: Design,
        learner: Learner,
        parameters: Values,
        order: str,
        seed: int,
        runs: int | None = None,
        margin: float = rules.MARGIN,
    ) -> Self:
        """Run the learner until each claim is decided or the budget is spent; or `runs` times, if that is given."""
        first, most = run_budget(design, learner, parameters, order, runs)
        claims = [Claims(design, design.schedules(order, seed, run)) for run in range(1, first + 1)]
        so_far = cls(
            design, learner, parameters, order, seed, most, claims, *measure_runs(learner, parameters, claims, seed)
        )
        while so_far.count < most and so_far._is_undecided(margin):
            so_far = so_far.more()
        return so_far

    @property
    def count(self) -> int:
        return len(self.claims)

    def more(self) -> Self:
        """These runs, and the next ones that the budget allows."""
        numbers = range(self.count + 1, min(GROWTH * self.count, self.most) + 1)
        claims, measures, outputs = self._run(self.order, numbers)
        return replace(
            self,
            claims=self.claims + claims,
            measures=Measures.join([self.measures, measures]),
            outputs=jax.tree.map(lambda *parts: np.concatenate(parts), self.outputs, outputs),
        )

    def in_other_orders(self) -> Measures:
        """The measures in a few further runs, shuffled, on which to try a verdict that rests on a single sequence."""
        first, _ = _affordable(self.claims[0].schedules, self.learner, self.parameters)
        return self._run("shuffled", range(2, 2 + max(first // 5, 10)))[1]

    def cautions(self) -> list[str]:
        """The learner's own warnings, from any run, and one for runs in which it diverged."""
        found = streaming.cautions(self.learner, self.outputs)
        if diverged := np.flatnonzero(~np.isfinite(self.measures.size).all(0)).tolist():
            found.append(
                f"the predictions of {self.learner.name} are not finite in {len(diverged):,} of {self.count:,} "
                f"runs, first in run {diverged[0] + 1}, so the claims that rest on them have no size"
            )
        return found

    def _is_undecided(self, margin: float) -> bool:
        """Whether more runs may decide a claim. They cannot, once one has diverged."""
        sizes = [size for size in mean_sizes(self.measures) if np.isfinite(size.mean)]
        return any(rules.presence(size, margin) == "undecided" for size in sizes)

    def _run(self, order: str, numbers: range) -> tuple[list[Claims], Measures, list[dict[str, Any]]]:
        claims = [Claims(self.design, self.design.schedules(order, self.seed, run)) for run in numbers]
        return claims, *measure_runs(self.learner, self.parameters, claims, self.seed, numbers.start)


def run_budget(design: Design, learner: Learner, parameters: Values, order: str, runs: int | None) -> tuple[int, int]:
    """The runs to begin with, and the most to make. Both are `runs`, if that is given."""
    schedules = design.schedules(order)
    if runs is None:
        if design.effects and (learner.random or _varies(design, order)):
            return _affordable(schedules, learner, parameters)
        return 1, 1
    runs = int(RUNS.read(runs))
    if runs > 1 and not design.effects:
        raise InputError(f"{argument('runs')} judges a design's effects over orders, and {design.name} has no effects")
    cells = runs * _cells(schedules)
    limits.check(cells, limits.CELLS, "cells (runs times trials times cues and outcomes)", argument("runs"))
    return runs, runs


def _varies(design: Design, order: str) -> bool:
    """Whether one run's trials can differ from another's."""
    stages = [stage for group in design.stages.values() for stage in group]
    shuffles = order == "shuffled" and any(stage.shuffle and len(stage.trials) > 1 for stage in stages)
    return shuffles or any(len(trial.results) > 1 for stage in stages for trial in stage.trials)


def _affordable(schedules: list[Schedule], learner: Learner, parameters: Values) -> tuple[int, int]:
    state = streaming.state_bytes(learner, parameters, max(schedules, key=len).trials.sizes)
    cost = sum(map(len, schedules)) * max(state / STATE_BYTES, RANDOM_COST if learner.random else 1)
    fits_in_memory = max(limits.CELLS // _cells(schedules), 2)
    most = min(int(np.clip(MOST_TRIALS / cost, FEWEST_RUNS, MOST_RUNS)), fits_in_memory)
    return min(max(most // GROWTH**2, FEWEST_RUNS), most), most


def _cells(schedules: list[Schedule]) -> int:
    return sum(len(each) * (len(each.cues) + len(each.outcomes)) for each in schedules)
