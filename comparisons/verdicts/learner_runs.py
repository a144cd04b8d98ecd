"""The first step to a verdict: run the learner, in enough runs to decide a design's claims."""

from collections.abc import Callable
from dataclasses import replace

import jax
import numpy as np

from cuewise.comparisons.choices.of_learner import Batching, Choices, about_learner, learner_choices, refuse_trials
from cuewise.comparisons.verdicts import rules
from cuewise.comparisons.verdicts.claim_sizes import Claims, Measured, Measures
from cuewise.comparisons.verdicts.run_budget import GROWTH, RunBudget, affordable
from cuewise.comparisons.verdicts.training import about_training
from cuewise.generative.parameters import Values
from cuewise.inference.learner import Learner


class LearnerRuns:
    """A learner's runs of a design, from run 1 on. It begins with `budget.first` of them."""

    def __init__(
        self,
        learner: Learner,
        values: Values,
        claims: Claims,
        budget: RunBudget,
        batching: Batching = "singly",
        shown: bool = False,
    ) -> None:
        self.learner = learner
        self.values = values
        self.claims = claims
        self.most = budget.most
        self.batching: Batching = batching
        self.shown = shown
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
        choices = learner_choices(self.learner, self.values, claims.runs, numbers, self.batching, shown=self.shown)
        return choices, claims.measure(choices, numbers)


def run_learner(
    learner: Learner,
    values: Values,
    claims: Claims,
    budget: RunBudget,
    margin: float = rules.MARGIN,
) -> LearnerRuns:
    """Run the learner until each claim is decided at this `margin`, or the `budget` is spent."""

    def is_undecided(so_far: Measured) -> bool:
        sizes = [size for size in so_far.sizes if np.isfinite(size.mean)]  # no more runs mend one that has diverged
        return any(rules.presence(size, margin) == "undecided" for size in sizes)

    return LearnerRuns(learner, values, claims, budget, shown=True).grow_while(is_undecided)
