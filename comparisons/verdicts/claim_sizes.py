"""The size of each of a design's claims: in each run, and as a mean over runs with its error."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cuewise.comparisons.choices.of_learner import Choices
from cuewise.comparisons.choices.runs import Runs
from cuewise.comparisons.notices import Notice
from cuewise.comparisons.verdicts import rules
from cuewise.comparisons.verdicts.rules import ClaimSize
from cuewise.generative.designs.design import Design
from cuewise.generative.designs.effects import Claim, terms_of
from cuewise.generative.trials import Array, Schedule

ENOUGH_RUNS = 200  # for a standard error to hold as it stands, even where sizes are skewed
FEWEST_RUNS = 20  # that decide anything: fewer may all come out alike by luck, and hide their spread
CEILING = 0.9  # for both probabilities of a claim
FLOOR = 0.2  # likewise, as a share of the chance level


def standard_error(sizes: Array, axis: int = -1) -> Array:
    """The standard error of the mean of `sizes` over the runs along `axis`. One run stands for itself, and has none."""
    runs = sizes.shape[axis]
    return sizes.std(axis, ddof=1 if runs > 1 else 0) / np.sqrt(runs)


class Measures(NamedTuple):
    """What a learner, or a posterior, gives for each claim in each run. All are (..., claim, run)."""

    size: Array  # P(left) − P(right)
    prediction: Array  # the same, before the response rule
    lower: Array  # the lesser of left and right, as a mean of its probabilities
    upper: Array  # the greater, likewise, as a share of the chance level

    @property
    def limit(self) -> Array:
        """Whether, on average (..., claim), the probabilities are at a "ceiling", at a "floor", or at "none"."""
        return np.select([self.lower.mean(-1) > CEILING, self.upper.mean(-1) < FLOOR], ["ceiling", "floor"], "none")

    @classmethod
    def join(cls, parts: Sequence["Measures"], axis: int = -1) -> "Measures":
        """The parts' runs, one after another; or their sets, along axis 0."""
        return cls(*(np.concatenate(field, axis) for field in zip(*parts, strict=True)))


@dataclass(frozen=True)
class Measured:
    """A learner's measures (claim, run), or a posterior's, with all that bears on how far they can be relied on."""

    measures: Measures
    notices: tuple[Notice, ...] = ()
    mcse: Array = 0.0  # (claim,) of a sampled posterior's mean sizes
    prediction_mcse: Array = 0.0  # the same, before the response rule
    identified: Array = True  # (claim,) whether the data determine the predictions that it rests on
    trusted: bool = True  # whether a reference is, on the trials that the claims rest on
    fewest: int = FEWEST_RUNS

    @property
    def runs(self) -> int:
        return self.measures.size.shape[-1]

    @cached_property
    def sizes(self) -> list[ClaimSize]:
        """Each claim's mean size, with all that `rules.presence` needs to judge it."""
        in_choices = self._means(self.measures.size, self.mcse)
        in_predictions = self._means(self.measures.prediction, self.prediction_mcse)
        parts = zip(in_choices, in_predictions, self.measures.limit.tolist(), strict=True)
        return [size._replace(prediction=prediction, limit=limit) for size, prediction, limit in parts]

    def presences(self, margin: float = rules.MARGIN) -> list[rules.Presence]:
        """Whether it shows each claim."""
        return [rules.presence(size, margin) if self.trusted else "undecided" for size in self.sizes]

    def _means(self, sizes: Array, mcse: Array) -> list[ClaimSize]:
        """The means of sizes (claim, run). An error joins that between runs and the sampler's.

        A few runs tend to lack the rare ones that skew the sizes, and then miss the mean and understate its error at
        once. So under ENOUGH_RUNS the error is widened, and under `fewest` it is infinite.
        """
        between = np.full(len(sizes), 0.0 if self.runs == 1 else np.inf)
        if self.runs >= self.fewest:
            between = np.sqrt(max(ENOUGH_RUNS / self.runs, 1)) * standard_error(sizes)
        return list(map(ClaimSize, sizes.mean(-1).tolist(), np.hypot(between, mcse).tolist()))


class Claims:
    """A design's claims, as weights on the choices in each of its runs."""

    def __init__(self, runs: Runs) -> None:
        self.runs = runs
        self._claims = [claim for effect in runs.design.effects for claim in effect.claims]
        self._weights: dict[tuple[Schedule, ...], _Weights] = {}

    def measure(self, choices: Choices, numbers: range) -> Measures:
        """The measures, from what a learner or a posterior chose in the runs with these `numbers`."""

        def in_run(name: str, place: int) -> list[Array]:
            return [outputs[name][..., place, :, :] for outputs in choices]

        by_run = [
            self._in(number).measure(in_run("probability", place), in_run("prediction", place))
            for place, number in enumerate(numbers)
        ]
        return Measures.join(by_run)

    def sizes(self, choices: Choices, numbers: range) -> Array:
        """Their `size` (..., claim, run) alone, which needs no predictions."""
        by_run = [
            self._in(number).left_and_right([outputs["probability"][..., place, :, :] for outputs in choices])
            for place, number in enumerate(numbers)
        ]
        left, right = np.concatenate(by_run, -1)
        return left - right

    def tested(self, run: int) -> list[Array]:
        """Each group's indices of the trials on which some claim rests."""
        return self._in(run).tested

    def contrast(self, run: int, group: int, trial: int) -> Array:
        """What one of those trials' probabilities add to each claim's size, as weights (claim, outcome)."""
        weights = self._in(run)
        left, right = weights.by_group[group][:, :, np.searchsorted(weights.tested[group], trial)]
        return left - right

    def _in(self, run: int) -> "_Weights":
        schedules = self.runs[run]
        if schedules not in self._weights:
            self._weights[schedules] = _Weights(self._claims, list(schedules))
        return self._weights[schedules]


class _Weights:
    """The left and right of each claim in one run, as an offset plus weights on the probabilities."""

    def __init__(self, claims: list[Claim], schedules: list[Schedule]) -> None:
        weights = [np.zeros((2, len(claims), *each.trials.possible.shape)) for each in schedules]
        self.offsets = np.zeros((2, len(claims)))
        self.totals = np.zeros((2, len(claims)))  # how many probabilities each adds up
        for number, claim in enumerate(claims):
            for hand, terms in enumerate((claim.left, claim.right)):
                self.offsets[hand, number] = terms.offset(schedules)
                self.totals[hand, number] = sum(weight for weight, _ in terms_of(terms))
                for group, on_trials in enumerate(terms.weights(schedules)):
                    weights[group][hand, number] = on_trials
        self.tested = [np.flatnonzero(each.any((0, 1, 3))) for each in weights]  # other trials may hold NaN
        self.by_group = [each[:, :, tested] for each, tested in zip(weights, self.tested, strict=True)]
        self.possible = self._on_tests([each.trials.possible for each in schedules])
        guesses = [possible / np.maximum(possible.sum(1, keepdims=True), 2) for possible in self.possible]
        self.chance = (self._sums(guesses)[..., 0] / self.totals).min(0)  # the lower, if left and right differ

    def measure(self, probabilities: list[Array], predictions: list[Array]) -> Measures:
        """This run's measures, from each group's probabilities and predictions (..., trial, outcome)."""
        left, right = self.left_and_right(probabilities)
        left_prediction, right_prediction = self._sums(list(map(_centred, self._on_tests(predictions), self.possible)))
        means = left / self.totals[0, :, None], right / self.totals[1, :, None]
        upper = np.maximum(*means) / self.chance[:, None]
        return Measures(left - right, left_prediction - right_prediction, np.minimum(*means), upper)

    def left_and_right(self, probabilities: list[Array]) -> Array:
        return self._sums(self._on_tests(probabilities))

    def _on_tests(self, values: list[Array]) -> list[Array]:
        return [each[..., tested, :] for each, tested in zip(values, self.tested, strict=True)]

    def _sums(self, values: list[Array]) -> Array:
        total = sum(np.einsum("hctj,...tj->h...c", *pair) for pair in zip(self.by_group, values, strict=True))
        offsets = np.expand_dims(self.offsets, tuple(range(1, np.ndim(total) - 1)))
        return (total + offsets)[..., None]


def _centred(prediction: Array, possible: Array) -> Array:
    """Among several outcomes only the differences between predictions bear on choice, so they are made to sum to 1."""
    if possible.shape[1] == 1:
        return prediction
    among = np.where(possible, prediction, 0)
    return among + (1 - among.sum(-1, keepdims=True)) / np.maximum(possible.sum(1, keepdims=True), 1)


def claims_of_effects(design: Design) -> dict[str, slice]:
    """Where each effect's claims stand among all the design's."""
    ends = np.cumsum([len(effect.claims) for effect in design.effects]).tolist()
    return {effect.name: slice(end - len(effect.claims), end) for effect, end in zip(design.effects, ends, strict=True)}
