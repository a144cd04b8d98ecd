"""The second step to a verdict: draw the posterior, with enough draws and runs to decide a design's claims."""

from collections import defaultdict
from collections.abc import Sequence
from math import inf

import numpy as np

from cuewise.comparisons.choices.draw_budget import Sampling
from cuewise.comparisons.choices.of_posterior import Place, References
from cuewise.comparisons.verdicts import rules
from cuewise.comparisons.verdicts.claim_sizes import ENOUGH_RUNS, FEWEST_RUNS, Claims, Measured
from cuewise.comparisons.verdicts.learner_runs import LearnerRuns
from cuewise.comparisons.verdicts.run_budget import GROWTH
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array
from cuewise.inference.learner import Learner

FEWEST_POSTERIORS = 12  # that decide anything. A posterior costs more, and does not jump with the order as a rule can
ROUNDS = 2  # of further runs; as many as the learner may need to reach its own budget


class PosteriorRuns:
    """The posterior of a learner's model, on the trials that a design's claims rest on.

    The arguments are those of `References`.
    """

    def __init__(
        self,
        learner: Learner,
        values: Values,
        claims: Claims,
        sampling: Sampling,
        in_run_1: Sequence[Array] | None = None,
        keep: float | None = 0,
        sharing: int | None = None,
    ) -> None:
        self.claims = claims
        self.references = References(learner, values, claims.runs, claims.tested, sampling, in_run_1, keep, sharing)

    def draw(self, count: int, most_drawn: float = inf, shown: bool = False, limit: float = inf) -> None:
        """Draw the first `count` runs, or until `most_drawn` have needed a posterior of their own.

        `shown` and `limit` are those of `References.draw`.
        """
        self.references.include(count, most_drawn)
        self.references.draw(self._deciding, shown, limit)

    def draw_beside(self, learner: LearnerRuns, in_all: bool, shown: bool = True) -> None:
        """Draw as many of the learner's runs as are affordable, or else `in_all` of them; and more while undecided.

        If the posterior needs more runs than the learner did, the learner makes them too.
        """
        affordable = self._affordable
        self.draw(learner.count, inf if in_all else affordable, shown)
        for _ in range(ROUNDS):
            if not self.wants_runs():
                break
            if self.references.count == learner.count:
                learner.grow()
            self.draw(learner.count, GROWTH * affordable, shown)

    def draw_alone(self, first: int, most: int) -> None:
        """The same without a learner, from `first` runs. Where that is the `most` too, they are all drawn."""
        self.draw(first, inf if first == most else self._affordable)
        while self.wants_runs() and first < most:
            first = min(GROWTH * first, most)
            self.draw(first, GROWTH * self._affordable)

    @property
    def _affordable(self) -> int:
        """The runs that may have a posterior of their own, at first."""
        return ENOUGH_RUNS if self.references.chosen.sampler.name == "exact" else FEWEST_RUNS

    def wants_runs(self) -> bool:
        """Whether some claim is undecided for want of runs, rather than of draws."""
        return self._undecided()[1].any()

    def measured(self) -> Measured:
        """The claims' sizes so far, with their Monte Carlo errors and what the diagnostics say."""
        references = self.references
        measures = self.claims.measure(references.choices(), range(1, references.count + 1))
        identified = np.ones(len(measures.size), bool)
        # Trials of one sequence may share draws, so their errors add in full. Those of sequences add in squares.
        errors: dict[tuple[int, int], Array] = defaultdict(float)
        for source, contrast in self._contrasts().items():
            summary = references.summary(source)
            prediction = summary.estimates["prediction"]
            identified &= ~(contrast * ~prediction.identified.astype(bool)).any(1)
            errors[source.sequence] += abs(contrast) @ np.c_[summary.mcse, np.nan_to_num(prediction.mcse)]
        mcse, prediction_mcse = np.linalg.norm([np.zeros((len(identified), 2)), *errors.values()], axis=0).T
        untrusted = {place for places in references.faults().values() for place in places}
        trusted = untrusted.isdisjoint(references.sources.values())
        notices = tuple(references.notices())
        return Measured(measures, notices, mcse, prediction_mcse, identified, trusted, FEWEST_POSTERIORS)

    def _contrasts(self) -> dict[Place, Array]:
        """What each drawn trial adds to each claim's mean size, as weights (claim, outcome)."""
        found: dict[Place, Array] = defaultdict(float)
        for place, source in self.references.sources.items():
            found[source] += self.claims.contrast(*place) / self.references.count
        return found

    def _undecided(self) -> tuple[Array, Array]:
        """Which claims are undecided for want of draws, and which for want of runs. Each is (claim,)."""
        measured = self.measured()
        margin = self.references.sampling.margin
        undecided = np.array([rules.presence(size, margin) == "undecided" for size in measured.sizes], bool)
        # More draws help only while the sampler's error is a good part of the whole.
        by_sampler = measured.mcse >= np.array([size.error for size in measured.sizes]) / 2
        return undecided & by_sampler, undecided & ~by_sampler

    def _deciding(self) -> set[Place]:
        """The places at which more draws may decide a claim."""
        undecided, _ = self._undecided()
        return {source for source, contrast in self._contrasts().items() if contrast[undecided].any()}
