"""The first step to a verdict: run the learner, in enough runs to decide a design's claims."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil

import jax
import numpy as np

from cuewise.comparisons.choices.of_learner import Batching, Choices, about_learner, learner_choices, refuse_trials
from cuewise.comparisons.space import ParameterSpace
from cuewise.comparisons.verdicts import rules
from cuewise.comparisons.verdicts.claim_sizes import Claims, Measured, Measures
from cuewise.comparisons.verdicts.run_budget import GROWTH, RunBudget, affordable
from cuewise.comparisons.verdicts.training import about_training
from cuewise.generative import limits
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array
from cuewise.inference.learner import Learner
from cuewise.inference.validation import RAISED

MEMORY_SHARE = 0.06  # for the choices of the sets that are held at once


class LearnerRuns:
    """A learner's runs of a design, from run 1 on. It begins with `budget.first` of them."""

    def __init__(
        self, learner: Learner, values: Values, claims: Claims, budget: RunBudget, batching: Batching = "singly"
    ) -> None:
        self.learner = learner
        self.values = values
        self.claims = claims
        self.most = budget.most
        self.batching: Batching = batching
        self.count = budget.first
        self.choices, self.measures = self._run(claims, range(1, self.count + 1))

    def grow(self) -> bool:
        """Make GROWTH times as many runs, within the budget. False if that was spent already."""
        numbers = range(self.count + 1, min(GROWTH * self.count, self.most) + 1)
        if numbers:
            choices, measures = self._run(self.claims, numbers)
            self.choices = jax.tree.map(lambda *parts: np.concatenate(parts), self.choices, choices)
            self.measures = Measures.join([self.measures, measures])
            self.count = numbers[-1]
        return bool(numbers)

    def grow_while(self, is_undecided: Callable[[Measured], bool]) -> "LearnerRuns":
        while is_undecided(Measured(self.measures)) and self.grow():
            pass
        return self

    def measured(self) -> Measured:
        """The claims' sizes so far, with the learner's own warnings, and one if it never learned its training."""
        untrained = about_training(self.learner.name, self.claims.runs[1], self.choices)
        return Measured(self.measures, (*about_learner(self.learner, self.choices), *untrained))

    def in_other_orders(self) -> Measures:
        """The measures in a few further runs, shuffled, on which to try a verdict that rests on a single sequence."""
        runs = self.claims.runs
        count = max(affordable(self.learner, self.values, runs).first // 5, 10)
        return self._run(Claims(replace(runs, order="shuffled")), range(2, 2 + count))[1]

    def _run(self, claims: Claims, numbers: range) -> tuple[Choices, Measures]:
        refuse_trials(self.learner, self.values, claims.runs, numbers)
        shown = self.batching == "singly"
        choices = learner_choices(self.learner, self.values, claims.runs, numbers, self.batching, shown=shown)
        return choices, claims.measure(choices, numbers)


def run_learner(
    learner: Learner, values: Values, claims: Claims, budget: RunBudget, margin: float = rules.MARGIN
) -> LearnerRuns:
    """Run the learner until each claim is decided at this `margin`, or the `budget` is spent."""

    def is_undecided(so_far: Measured) -> bool:
        sizes = [size for size in so_far.sizes if np.isfinite(size.mean)]  # no more runs mend one that has diverged
        return any(rules.presence(size, margin) == "undecided" for size in sizes)

    return LearnerRuns(learner, values, claims, budget).grow_while(is_undecided)


def measure_points(
    space: ParameterSpace, points: Array, claims: Claims, numbers: range, batching: Batching = "wide"
) -> tuple[Measures, dict[str, Array]]:
    """Run the learner at many points of its parameter space. A point at which it diverges gives NaN.

    Args:
        space: The learner, and its free parameters.
        points: In the unit cube: (point, parameter), or (point, run, parameter) if they differ between runs.
        claims: The design's claims.
        numbers: The runs to make.
        batching: How to batch them.

    Returns:
        The measures (point, claim, run); and for each of the learner's cautions, whether each point raised it.
    """
    by_run = points if points.ndim == 3 else points[:, None]
    outputs = 2 * len(numbers) * sum(each.trials.possible.size for each in claims.runs[1])
    measures = []
    raised = []
    for part in np.array_split(by_run, ceil(len(points) / max(limits.room(outputs, MEMORY_SHARE), 1))):
        choices = learner_choices(space.learner, space.at(part), claims.runs, numbers, batching)
        if not space.free:  # then nothing has given the outputs an axis for the points
            choices = jax.tree.map(lambda *each: np.stack(each), *[choices] * len(part))
        with np.errstate(invalid="ignore", over="ignore"):
            measures.append(claims.measure(choices, numbers))
        raised.append(jax.tree.map(_in_any_run, *(each[RAISED] for each in choices)))
    return Measures.join(measures, 0), jax.tree.map(lambda *parts: np.concatenate(parts), *raised)


def _in_any_run(*flags: Array) -> Array:
    """From each group's flags (point, run, trial) to one for each point."""
    return np.any([each.any((1, 2)) for each in flags], 0)
