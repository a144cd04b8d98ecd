"""What a model's posterior chooses in the runs of a design: its references, drawn until their errors are small."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from functools import cached_property
from hashlib import sha256
from math import ceil, inf, log2
from typing import NamedTuple

import numpy as np

from cuewise.comparisons.choices.draw_budget import DrawBudget, Sampling
from cuewise.comparisons.choices.of_learner import Choices
from cuewise.comparisons.choices.runs import Runs
from cuewise.comparisons.notices import Notice
from cuewise.comparisons.progress import progress
from cuewise.generative.errors import InputError, argument
from cuewise.generative.parameters import Values
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array, Trials
from cuewise.inference.learner import Learner
from cuewise.inference.quantities import PREDICTION, size_of
from cuewise.inference.reference.order import ignores_order
from cuewise.inference.reference.resuming import resuming
from cuewise.inference.reference.sampler_choice import choose
from cuewise.inference.reference.summaries import Reference, TrialSummary

UNIDENTIFIED = Notice(
    "the earlier data do not identify the prediction, so the reference there rests on the wide prior, which gives "
    "minimum-norm least squares",
    "unidentified",
)


class Place(NamedTuple):
    """One trial of one sequence. The run counts from 1, and the others from 0."""

    run: int
    group: int
    trial: int

    @property
    def sequence(self) -> tuple[int, int]:
        return self.run, self.group


class References:
    """The posterior of a learner's model, in the first runs of a design. `include` adds runs, and `draw` computes them.

    A run that has an earlier run's posterior shares it. The sampler is chosen at once, so that a refusal comes early.

    Args:
        learner: It gives the model and the response rule.
        values: The parameters of both.
        runs: The design's runs.
        wanted: From a run's number to each group's indices of the trials at which the posterior is wanted.
        sampling: How to draw.
        in_run_1: Each group's indices of further trials, which are drawn in run 1 alone.
        keep: About how many numbers to keep from the draws of run 1, or None for all.
        sharing: How many runs in a row may share a posterior. The next draw an independent copy, so that more runs make
            its error smaller too. By default all may.
    """

    def __init__(
        self,
        learner: Learner,
        values: Values,
        runs: Runs,
        wanted: Callable[[int], Sequence[Array]],
        sampling: Sampling,
        in_run_1: Sequence[Array] | None = None,
        keep: float | None = 0,
        sharing: int | None = None,
    ) -> None:
        self.model = learner.required_model
        self.rule = learner.response
        self.values = values
        self.runs = runs
        self.wanted = wanted
        self.sampling = sampling
        self.sharing = sharing

        sequences = [each.trials for each in runs[1]]
        self.chosen = choose(self.model, sampling.sampler, values, sequences, stream(runs.seed, "checks"))
        self.at = [np.union1d(*both).astype(int) for both in zip(wanted(1), in_run_1 or wanted(1), strict=True)]
        numbers = size_of((PREDICTION, *self.model.quantities), runs[1][0])
        kept_trials = len(sequences) * len(np.unique(np.concatenate(self.at)))
        self.budget = DrawBudget.plan(sampling, self.chosen.sampler, numbers, kept_trials, keep)

        self.count = 0  # of the runs that are included
        self.sources: dict[Place, Place] = {}  # for each trial that is wanted, where its posterior is drawn
        self.sequences: dict[tuple[int, int], Reference] = {}  # by run and group
        self._first_in_order: dict[Hashable, Place] = {}
        self._first_in_any_order: dict[Hashable, Place] = {}
        self.include(1)

    @property
    def runs_drawn(self) -> int:
        """The number of runs that have a posterior of their own."""
        return len({run for run, _ in self.sequences})

    def include(self, count: int, most_drawn: float = inf) -> None:
        """Take in further runs, until there are `count`, or `most_drawn` have a posterior of their own."""
        while self.count < count and self.runs_drawn < most_drawn:
            self.count = run = self.count + 1
            for group, indices in enumerate(self.wanted(run)):
                places = [Place(run, group, index) for index in indices.tolist()]
                self.sources |= {place: self._source(place) for place in places}
                if run == 1 or any(self.sources[place] == place for place in places):
                    self.sequences[run, group] = self._reference(run, group)

    def draw(self, deciding: Callable[[], Collection[Place]] = set, shown: bool = True, limit: float = inf) -> None:
        """Draw whatever has not been drawn, and then again wherever more draws are needed.

        Args:
            deciding: Gives the places that need more draws for the caller's purpose, though they meet their target.
            shown: Whether to show progress.
            limit: The most draws a chain in one round, summed over the trials. A larger round is refused.
        """
        places = [Place(1, group, index) for group, indices in enumerate(self.at) for index in indices.tolist()]
        places += self.sources.values()
        wanted = {at: self.budget.first for at in places if at.trial not in self.sequences[at.sequence].summaries}
        label = "reference"
        while wanted:
            if (draws := sum(wanted.values())) > limit:
                raise InputError(f"its posteriors need {draws:,} draws a chain between them, so use compare")
            self._draw(wanted, label, shown)
            wanted = self._more(deciding())
            label = "reference again, with more draws"

    def redraw_untrusted(self, factor: int) -> None:
        """Draw each untrusted trial again with `factor` times its draws: past the sampler's cap, but not memory's."""
        places = {place for having in self.faults().values() for place in having}
        wanted = {place: factor * self.summary(place).draws for place in sorted(places)}
        self._draw({at: draws for at, draws in wanted.items() if draws <= self.budget.room}, "untrusted trials", False)

    def summary(self, place: Place) -> TrialSummary:
        return self.sequences[place.sequence].summaries[place.trial]

    def summaries(self) -> Iterator[tuple[Place, TrialSummary]]:
        """Everything that has been drawn."""
        for (run, group), reference in self.sequences.items():
            for index, summary in sorted(reference.summaries.items()):
                yield Place(run, group, index), summary

    def choices(self) -> Choices:
        """The posterior's choices (run, trial, outcome) on the trials that are wanted; NaN on the others."""
        shapes = [(self.count, *each.trials.possible.shape) for each in self.runs[1]]
        found = [{name: np.full(shape, np.nan) for name in ("probability", "prediction")} for shape in shapes]
        for (run, group, index), source in self.sources.items():
            found[group]["probability"][run - 1, index] = self.summary(source).probability
            found[group]["prediction"][run - 1, index] = self.summary(source).estimates["prediction"].mean
        return found

    def max_gap(self, other: Choices) -> float:
        """The largest difference from `other` choice probabilities, on all the trials that were drawn in run 1."""
        first_run = [(place, summary) for place, summary in self.summaries() if place.run == 1]
        return float(np.max([abs(other[at.group]["probability"][0, at.trial] - s.probability) for at, s in first_run]))

    def faults(self) -> dict[str, list[Place]]:
        """Each reason not to trust the reference, with the places that have it."""
        found = defaultdict(list)
        for place, summary in self.summaries():
            for fault in summary.faults(self.budget.target_mcse):
                found[fault].append(place)
        return dict(found)

    def notices(self, with_advice: bool = True) -> Iterator[Notice]:
        """What a reader must know about the reference. The advice names the options of `compare`."""
        if faults := self.faults():
            reasons = []
            for fault, places in faults.items():
                run = f" of run {places[0].run}" if places[0].run > 1 else ""
                reasons.append(f"{fault} on {len(places)} trial(s), first on trial {places[0].trial + 1}{run}")
            advice = f". Try {self._advice()}" if with_advice else ""
            yield Notice(f"the reference is untrusted: {'; '.join(reasons)}{advice}", "; ".join(faults))
        yield from map(Notice, self.chosen.cautions)

    def _advice(self) -> str:
        if self.sampling.draws:
            more = f"leaving out {argument('draws')}, so that sampling goes on as needed"
        elif self.budget.capped_by_memory:
            more = f"a larger {argument('target_mcse')}, since more draws would not fit in memory"
        else:
            more = f"a larger {argument('max_draws')}"
        return ", or ".join([more, *(argument("sampler", name) for name in self.chosen.alternatives)])

    def _draw(self, wanted: dict[Place, int], label: str, shown: bool) -> None:
        by_sequence: dict[tuple[int, int], dict[int, int]] = defaultdict(dict)
        for place, draws in wanted.items():
            by_sequence[place.sequence][place.trial] = draws
        advice = f"compare fewer trials with {argument('at')}, or give a larger {argument('target_mcse')}"
        with progress(label, len(wanted), "trial", advice, shown) as step:
            for sequence, draws_by_index in by_sequence.items():
                self.sequences[sequence].draw(draws_by_index, step)

    def _more(self, deciding: Collection[Place]) -> dict[Place, int]:
        """The trials to draw again, with more draws."""
        wanted = {}
        cap = self.budget.cap
        for place, summary in self.summaries():
            factor = max(summary.shortfall(self.budget.target_mcse), 4 if place in deciding else 1)
            if factor > 1 and summary.draws < cap:
                wanted[place] = min(summary.draws * 2 ** ceil(log2(min(1.1 * factor, cap))), cap)
        return wanted

    def _reference(self, run: int, group: int) -> Reference:
        trials = self.runs[run][group].trials
        if run == 1:
            sampler = resuming(self.chosen.sampler)
            rng = stream(self.runs.seed, "sampler", group)
            return Reference(self.model, sampler, self.rule, self.values, trials, rng, self.budget.thinning)
        # There may be thousands of further runs, and they are not saved. So they keep no chains, and one draw of each.
        rng = stream(self.runs.seed, "sampler", group, run)
        return Reference(self.model, self.chosen.sampler, self.rule, self.values, trials, rng, lambda draws: draws)

    def _source(self, place: Place) -> Place:
        """The first place that has this one's posterior, which may be itself.

        After A, B in one run and B, A in another, a test has one posterior only if the model ignores order.
        """
        in_order, in_any_order = _evidence(self.runs[place.run][place.group].trials, place.trial)
        copy = (place.run - 1) // self.sharing if self.sharing else 0
        alike = self._first_in_any_order.setdefault((copy, place.group, in_any_order), place)
        if place.run == 1:  # which draws all its own
            self._first_in_order.setdefault((copy, place.group, in_order), place)
            return place
        return self._first_in_order.setdefault((copy, place.group, in_order), alike if self._ignores_order else place)

    @cached_property
    def _ignores_order(self) -> bool:
        return ignores_order(self.model, self.chosen.sampler, self.values, [each.trials for each in self.runs[1]])


def _evidence(trials: Trials, index: int) -> tuple[Hashable, Hashable]:
    """What decides the posterior at a trial: the trials in their order; or just how often each taught before it."""
    rows = np.hstack(trials.before(index).events)  # every run has the same times
    taught = rows[:index][trials.feedback[:index].any(1)]
    in_order = (index, sha256(rows.tobytes()).digest())
    return in_order, (rows[index].tobytes(), frozenset(Counter(map(bytes, taught)).items()))
