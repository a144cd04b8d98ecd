"""Drawing the reference for a design until its errors are small and its verdicts are decided."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from functools import cached_property
from hashlib import sha256
from math import ceil, inf, log2
from typing import NamedTuple

import numpy as np

from cuewise.comparisons.progress import progress
from cuewise.comparisons.trial_by_trial.draw_budget import Budget, Sampling
from cuewise.comparisons.verdicts import rules
from cuewise.comparisons.verdicts.claim_sizes import Claims, Judgement, Measures, posterior_sizes
from cuewise.generative.designs.design import Design
from cuewise.generative.errors import argument
from cuewise.generative.parameters import Values
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array, Trials
from cuewise.inference.learner import Learner
from cuewise.inference.quantities import PREDICTION, size_of
from cuewise.inference.reference.declaration_checks import has_trial_sites, signature
from cuewise.inference.reference.resuming import resuming
from cuewise.inference.reference.sampler_choice import choose
from cuewise.inference.reference.summaries import Reference, TrialSummary


class Place(NamedTuple):
    """One trial of one sequence. All three count from 0."""

    run: int
    group: int
    trial: int

    @property
    def sequence(self) -> tuple[int, int]:
        return self.run, self.group


class References:
    """A design's references in each run, and what they say about its claims.

    Run 1 is drawn at each group's trial indices in `at`, or at all, and at the trials that claims rest on. Further runs
    are drawn only at the latter, and only where no earlier run had the same posterior. `keep` is about how many numbers
    to keep from the draws of run 1, or None for all. A posterior that many runs share is drawn `copies` times over,
    independently, which makes its error smaller and takes no more memory. More runs can be added with `include`.
    """

    def __init__(
        self,
        design: Design,
        claims: list[Claims],
        learner: Learner,
        parameters: Values,
        sampling: Sampling,
        seed: int,
        at: list[Array] | None = None,
        keep: float | None = 0,
        copies: int = 1,
    ) -> None:
        self.design = design
        self.claims: list[Claims] = []  # for each run
        self.learner = learner
        self.parameters = parameters
        self.sampling = sampling
        self.seed = seed
        self.copies = copies

        schedules = claims[0].schedules
        sequences = [each.trials for each in schedules]
        self.chosen = choose(learner.required_model, sampling.sampler, parameters, sequences, stream(seed, "checks"))
        picked = [np.arange(len(each)) for each in schedules] if at is None else at
        self.at = [np.union1d(own, claims[0].tested(group)).astype(int) for group, own in enumerate(picked)]
        values = size_of((PREDICTION, *learner.required_model.quantities), schedules[0])
        kept_trials = len(schedules) * len(np.unique(np.concatenate(self.at)))
        self.budget = Budget.plan(sampling, self.chosen.sampler, values, kept_trials, keep)

        self.sources: dict[Place, Place] = {}  # for each trial that a claim rests on, where its posterior is drawn
        self.sequences: dict[tuple[int, int], Reference] = {}  # by run and group
        self._first_in_order: dict[Hashable, Place] = {}
        self._first_in_any_order: dict[Hashable, Place] = {}
        self.include(claims)
        self.groups = [self.sequences[0, group] for group in range(len(schedules))]

    @property
    def runs_drawn(self) -> int:
        """The number of runs that have a posterior of their own."""
        return len({run for run, _ in self.sequences})

    def include(self, claims: list[Claims], most_drawn: float = inf) -> None:
        """Take in the runs of `claims` that follow those so far, until `most_drawn` have a posterior of their own."""
        for run in range(len(self.claims), len(claims)):
            if self.runs_drawn >= most_drawn:
                return
            self.claims.append(claims[run])
            for group in range(len(claims[run].schedules)):
                places = [Place(run, group, index) for index in claims[run].tested(group)]
                self.sources |= {place: self._source(place) for place in places}
                if run == 0 or any(self.sources[place] == place for place in places):
                    self.sequences[run, group] = self._reference(run, group)

    def draw(self, shown: bool = True) -> "References":
        """Draw whatever has not been drawn, and then again wherever more draws are needed."""
        places = [Place(0, group, index) for group, own in enumerate(self.at) for index in own.tolist()]
        places += self.sources.values()
        wanted = {at: self.budget.first for at in places if at.trial not in self.sequences[at.sequence].summaries}
        label = "reference"
        while wanted:
            self._draw(wanted, label, shown)
            wanted = self._more()
            label = "reference again, with more draws"
        return self

    def redraw_untrusted(self, factor: int) -> None:
        """Draw each untrusted trial again with `factor` times its draws: past the sampler's cap, but not memory's."""
        places = {place for own in self.faults().values() for place in own}
        wanted = {place: factor * self._summary(place).draws for place in sorted(places)}
        self._draw({at: draws for at, draws in wanted.items() if draws <= self.budget.room}, "untrusted trials", False)

    def summaries(self) -> Iterator[tuple[Place, TrialSummary]]:
        """Everything that has been drawn."""
        for (run, group), reference in self.sequences.items():
            for index, summary in sorted(reference.summaries.items()):
                yield Place(run, group, index), summary

    def faults(self) -> dict[str, list[Place]]:
        """Each reason not to trust the reference, with the places that have it."""
        found = defaultdict(list)
        for place, summary in self.summaries():
            for fault in summary.faults(self.budget.target_mcse):
                found[fault].append(place)
        return dict(found)

    def max_gap(self, streaming: list[Array]) -> float:
        """The largest difference in run 1 from the learner's choice probabilities (trial, outcome) in each group."""
        first_run = [(place, summary) for place, summary in self.summaries() if place.run == 0]
        return float(np.max([abs(streaming[at.group][at.trial] - each.probability) for at, each in first_run]))

    def judge(self, streaming: Measures) -> Judgement:
        """The learner's measures, beside the posterior's."""
        identified = np.ones(len(streaming.size), bool)
        for source, contrast in self._contrasts().items():
            identified &= ~(contrast * ~self._summary(source).estimates["prediction"].identified.astype(bool)).any(1)
        return Judgement(
            design=self.design,
            streaming=streaming,
            batch=self._measures(),
            mcse=self._mcse(),
            prediction_mcse=self._mcse(of_prediction=True),
            identified=identified,
            margin=self.sampling.margin,
            trusted=not any(self._summary(at).faults(self.budget.target_mcse) for at in set(self.sources.values())),
        )

    def undecided(self) -> tuple[Array, Array]:
        """Which claims are undecided for want of draws, and which for want of runs. Each is (claim,)."""
        mcse = self._mcse()
        sizes = posterior_sizes(self._measures(), mcse, self._mcse(of_prediction=True))
        undecided = np.array([rules.presence(size, self.sampling.margin) == "undecided" for size in sizes], bool)
        # More draws help only while the sampler's error is a good part of the whole.
        by_sampler = mcse >= np.array([size.error for size in sizes]) / 2
        return undecided & by_sampler, undecided & ~by_sampler

    def _draw(self, wanted: dict[Place, int], label: str, shown: bool) -> None:
        by_sequence: dict[tuple[int, int], dict[int, int]] = defaultdict(dict)
        for place, draws in wanted.items():
            by_sequence[place.sequence][place.trial] = draws
        advice = f"compare fewer trials with {argument('at')}, or give a larger {argument('target_mcse')}"
        with progress(label, len(wanted), "trial", advice, shown) as step:
            for sequence, draws_by_index in by_sequence.items():
                self.sequences[sequence].draw(draws_by_index, step)

    def _reference(self, run: int, group: int) -> Reference:
        trials = self.claims[run].schedules[group].trials
        # Further runs are not saved, so they keep one draw a chain.
        thinning = self.budget.thinning if run == 0 else lambda draws: draws
        rng = stream(self.seed, "sampler", group) if run == 0 else stream(self.seed, "sampler", group, run + 1)
        learner = self.learner
        sampler = resuming(self.chosen.sampler) if run == 0 else self.chosen.sampler  # there may be thousands of runs
        return Reference(learner.required_model, sampler, learner.response, self.parameters, trials, rng, thinning)

    def _source(self, place: Place) -> Place:
        """The first place that has this one's posterior. Run 1 draws all its own."""
        in_order, in_any_order = _evidence(self._trials(place), place.trial)
        copy = place.run % self.copies
        alike = self._first_in_any_order.setdefault((copy, place.group, in_any_order), place)
        source = alike if place.run > 0 and self._share_a_posterior(place, alike) else place
        source = self._first_in_order.setdefault((copy, place.group, in_order), source)
        return place if place.run == 0 else source

    def _share_a_posterior(self, one: Place, other: Place) -> bool:
        """Whether two trials that follow the same trials, in different orders, have the same posterior."""
        if self.chosen.sampler.ignores_order:
            return True
        if self._has_trial_sites:
            return False
        first, second = (
            signature(self.learner.required_model, self.parameters, self._trials(at), at.trial) for at in (one, other)
        )
        return np.allclose(first, second, rtol=1e-10, atol=1e-10)

    @cached_property
    def _has_trial_sites(self) -> bool:
        return has_trial_sites(self.learner.required_model, self.parameters, self.claims[0].schedules[0].trials)

    def _trials(self, place: Place) -> Trials:
        return self.claims[place.run].schedules[place.group].trials

    def _summary(self, place: Place) -> TrialSummary:
        return self.sequences[place.sequence].summaries[place.trial]

    def _measures(self) -> Measures:
        runs = []
        for run, claims in enumerate(self.claims):
            probabilities = [np.zeros(each.trials.possible.shape) for each in claims.schedules]
            predictions = [np.zeros(each.trials.possible.shape) for each in claims.schedules]
            for group in range(len(claims.schedules)):
                for index in claims.tested(group):
                    summary = self._summary(self.sources[Place(run, group, index)])
                    probabilities[group][index] = summary.probability
                    predictions[group][index] = summary.estimates["prediction"].mean
            runs.append(claims.measure(probabilities, predictions))
        return Measures.join(runs)

    def _contrasts(self) -> dict[Place, Array]:
        """What each drawn trial adds to each claim's mean size, as weights (claim, outcome)."""
        found: dict[Place, Array] = defaultdict(float)
        for place, source in self.sources.items():
            found[source] += self.claims[place.run].contrast(place.group, place.trial) / len(self.claims)
        return found

    def _mcse(self, of_prediction: bool = False) -> Array:
        """The error (claim,) of each mean size. Trials of one sequence may share draws, so theirs add in full."""
        by_sequence: dict[tuple[int, int], Array] = defaultdict(float)
        for source, contrast in self._contrasts().items():
            summary = self._summary(source)
            errors = np.nan_to_num(summary.estimates["prediction"].mcse) if of_prediction else summary.mcse
            by_sequence[source.sequence] += abs(contrast) @ errors
        return np.linalg.norm(list(by_sequence.values()), axis=0) if by_sequence else np.zeros(0)

    def _more(self) -> dict[Place, int]:
        """The trials to draw again, with more draws."""
        undecided, _ = self.undecided()
        deciding = {source for source, contrast in self._contrasts().items() if contrast[undecided].any()}
        wanted = {}
        cap = self.budget.cap
        for place, summary in self.summaries():
            factor = max(summary.shortfall(self.budget.target_mcse), 4 * (place in deciding))
            if factor > 1 and summary.draws < cap:
                wanted[place] = min(summary.draws * 2 ** ceil(log2(min(1.1 * factor, cap))), cap)
        return wanted


def _evidence(trials: Trials, index: int) -> tuple[Hashable, Hashable]:
    """What decides the posterior at a trial: the trials in their order; or just how often each taught before it."""
    rows = np.hstack(trials.before(index))
    taught = rows[:index][trials.feedback[:index].any(1)]
    in_order = (index, sha256(rows.tobytes()).digest())
    return in_order, (rows[index].tobytes(), frozenset(Counter(map(bytes, taught)).items()))
