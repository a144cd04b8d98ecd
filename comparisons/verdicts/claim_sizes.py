"""Measuring a design's claims in each run, on the learner's side or the posterior's, and judging their means."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cuewise.comparisons.verdicts import rules
from cuewise.comparisons.verdicts.rules import ClaimSize
from cuewise.generative.designs.design import Design
from cuewise.generative.designs.effects import terms_of
from cuewise.generative.trials import Array, Schedule

ENOUGH_RUNS = 200  # for a standard error to hold as it stands, even where sizes are skewed
FEWEST_RUNS = 20  # that decide anything: fewer may all come out alike by luck, and hide their spread
FEWEST_POSTERIORS = 12  # likewise for the posterior, which costs more, and does not jump with the order as a rule can
CEILING = 0.9  # for both probabilities of a claim
FLOOR = 0.2  # likewise, as a share of the chance level

COLUMNS = [
    "streaming",
    "batch",
    "mcse",
    "verdict",
    "effect_verdict",
    "identified",
    "streaming_side",
    "batch_side",
    "streaming_prediction",
    "batch_prediction",
    "limit",
]
RUN_COLUMNS = ["streaming_se", "batch_se", "streaming_sd", "batch_sd", "streaming_share", "batch_share"]
RUN_COLUMNS += ["streaming_runs", "batch_runs"]


class Measures(NamedTuple):
    """What one side gives for each claim in each run. All are (..., claim, run)."""

    left: Array  # a probability, or a weighted sum of them
    right: Array
    prediction: Array  # left − right, before the response rule
    lower: Array  # the lesser of the two sides, as a mean of its probabilities
    upper: Array  # the greater, likewise, as a share of the chance level

    @property
    def size(self) -> Array:
        return self.left - self.right

    @property
    def limit(self) -> Array:
        """Whether, on average (..., claim), the probabilities are at a "ceiling", at a "floor", or at "none"."""
        return np.select([self.lower.mean(-1) > CEILING, self.upper.mean(-1) < FLOOR], ["ceiling", "floor"], "none")

    @classmethod
    def join(cls, runs: Sequence["Measures"]) -> "Measures":
        return cls(*(np.concatenate(part, -1) for part in zip(*runs, strict=True)))


class Claims:
    """A design's claims, as weights on the trials of one run."""

    def __init__(self, design: Design, schedules: list[Schedule]) -> None:
        claims = [claim for effect in design.effects for claim in effect.claims]
        self.schedules = schedules
        # For each group, (side, claim, trial, outcome).
        self.weights = [np.zeros((2, len(claims), *each.trials.possible.shape)) for each in schedules]
        self.offsets = np.zeros((2, len(claims)))  # what each side has besides its weighted probabilities
        self.totals = _total_weights(design)
        for number, claim in enumerate(claims):
            for place, side in enumerate((claim.left, claim.right)):
                self.offsets[place, number] = side.offset(schedules)
                for group, weights in enumerate(side.weights(schedules)):
                    self.weights[group][place, number] = weights
        self._tested = [np.flatnonzero(each.any((0, 1, 3))) for each in self.weights]

    def tested(self, group: int) -> list[int]:
        """The indices of the trials on which some claim rests."""
        return self._tested[group].tolist()

    def contrast(self, group: int, index: int) -> Array:
        """What a trial's probabilities add to each claim's size, as weights (claim, outcome)."""
        left, right = self.weights[group][:, :, index]
        return left - right

    def measure(self, probabilities: Sequence[Array], predictions: Sequence[Array]) -> Measures:
        """This one run's Measures, from each group's probabilities and predictions (..., trial, outcome)."""
        left, right = self._average(probabilities)
        centred = [_centred(own, each.trials.possible) for own, each in zip(predictions, self.schedules, strict=True)]
        left_prediction, right_prediction = self._average(centred)
        means = left / self.totals[0, :, None], right / self.totals[1, :, None]
        upper = np.maximum(*means) / self.chance[:, None]
        return Measures(left, right, left_prediction - right_prediction, np.minimum(*means), upper)

    @cached_property
    def chance(self) -> Array:
        """For each claim, the probability of a guess; the lower one, if its two sides differ."""
        options = [np.maximum(each.trials.possible.sum(1, keepdims=True), 2) for each in self.schedules]
        guesses = [each.trials.possible / count for each, count in zip(self.schedules, options, strict=True)]
        return (self._average(guesses)[..., 0] / self.totals).min(0)

    def _average(self, values: Sequence[Array]) -> Array:
        total = 0.0
        for group, weights in enumerate(self.weights):
            tested = self._tested[group]  # other trials may hold NaN
            total += np.einsum("sctj,...tj->s...c", weights[:, :, tested], values[group][..., tested, :])
        offsets = np.expand_dims(self.offsets, tuple(range(1, np.ndim(total) - 1)))
        return (total + offsets)[..., None]


def _centred(prediction: Array, possible: Array) -> Array:
    """Among several outcomes only the differences between predictions bear on choice, so they are made to sum to 1."""
    if possible.shape[1] == 1:
        return prediction
    own = np.where(possible, prediction, 0)
    return own + (1 - own.sum(-1, keepdims=True)) / np.maximum(possible.sum(1, keepdims=True), 1)


@dataclass(frozen=True)
class Judgement:
    """Both sides' measures of a design's claims, and the verdicts that follow from their means over runs."""

    design: Design
    streaming: Measures
    batch: Measures
    mcse: Array  # (claim,) of the posterior's mean size
    prediction_mcse: Array  # (claim,) the same, before the response rule
    identified: Array  # (claim,)
    margin: float
    trusted: bool  # whether the reference is, at the trials that the claims rest on

    @property
    def runs(self) -> int:
        return self.streaming.size.shape[-1]

    def effect_verdicts(self, streaming: Sequence[ClaimSize] | None = None) -> dict[str, str]:
        """The verdict on each effect; with other sizes for the learner, if those are given."""
        streaming = mean_sizes(self.streaming) if streaming is None else streaming
        batch = posterior_sizes(self.batch, self.mcse, self.prediction_mcse)
        return {
            name: rules.effect_verdict(streaming[claims], batch[claims], self.margin) if self.trusted else "undecided"
            for name, claims in claims_of_effects(self.design).items()
        }

    def rows(self) -> list[dict[str, Any]]:
        """The rows of `effects.csv`."""
        named = [(effect.name, claim.text) for effect in self.design.effects for claim in effect.claims]
        sizes = zip(
            mean_sizes(self.streaming), posterior_sizes(self.batch, self.mcse, self.prediction_mcse), strict=True
        )
        whole = self.effect_verdicts()
        return [
            {
                "effect": effect,
                "claim": claim,
                **self._side("streaming", self.streaming, number, streaming, trusted=True),
                **self._side("batch", self.batch, number, batch, self.trusted),
                "mcse": self.mcse[number],
                "verdict": rules.verdict(streaming, batch, self.margin) if self.trusted else "undecided",
                "effect_verdict": whole[effect],
                "identified": bool(self.identified[number]),
                "limit": min(streaming.limit, batch.limit),  # "none" is last in the alphabet
            }
            for number, ((effect, claim), (streaming, batch)) in enumerate(zip(named, sizes, strict=True))
        ]

    def _side(self, side: str, measures: Measures, claim: int, size: ClaimSize, trusted: bool) -> dict[str, Any]:
        columns = {
            side: size.mean,
            f"{side}_side": rules.presence(size, self.margin) if trusted else "undecided",
            f"{side}_prediction": measures.prediction[claim].mean(),
        }
        if len(sizes := measures.size[claim]) > 1:
            columns[f"{side}_sd"] = sizes.std(ddof=1)
            columns[f"{side}_se"] = sizes.std(ddof=1) / np.sqrt(len(sizes))
            columns[f"{side}_share"] = (sizes > max(self.margin, rules.ROUNDING)).mean()
            columns[f"{side}_runs"] = len(sizes)
        return columns


def _total_weights(design: Design) -> Array:
    """How many probabilities each side (side, claim) adds up."""
    claims = [claim for effect in design.effects for claim in effect.claims]
    sides = [claim.left for claim in claims] + [claim.right for claim in claims]
    return np.reshape([sum(weight for weight, _ in terms_of(side)) for side in sides], (2, len(claims)))


def claims_of_effects(design: Design) -> dict[str, slice]:
    """Where each effect's claims stand among all the design's."""
    ends = np.cumsum([len(effect.claims) for effect in design.effects]).tolist()
    return {effect.name: slice(end - len(effect.claims), end) for effect, end in zip(design.effects, ends, strict=True)}


def mean_sizes(
    measures: Measures, mcse: Array = 0.0, prediction_mcse: Array = 0.0, fewest: int = FEWEST_RUNS
) -> list[ClaimSize]:
    """Each claim's mean size, with all that `rules.presence` needs to judge it."""
    in_choices = _means(measures.size, mcse, fewest)
    in_predictions = _means(measures.prediction, prediction_mcse, fewest)
    parts = zip(in_choices, in_predictions, measures.limit.tolist(), strict=True)
    return [size._replace(prediction=prediction, limit=limit) for size, prediction, limit in parts]


def posterior_sizes(measures: Measures, mcse: Array, prediction_mcse: Array) -> list[ClaimSize]:
    return mean_sizes(measures, mcse, prediction_mcse, FEWEST_POSTERIORS)


def _means(sizes: Array, mcse: Array, fewest: int) -> list[ClaimSize]:
    """The means of sizes (claim, run). An error joins that between runs and the sampler's.

    A few runs tend to lack the rare ones that skew the sizes, and then miss the mean and understate its error at once.
    So under ENOUGH_RUNS the error is widened, and under `fewest` it is infinite. One run stands for itself alone.
    """
    runs = sizes.shape[-1]
    between = np.full(len(sizes), 0.0 if runs == 1 else np.inf)
    if runs >= fewest:
        widening = np.sqrt(max(ENOUGH_RUNS / runs, 1))
        between = widening * sizes.std(-1, ddof=1) / np.sqrt(runs)
    return list(map(ClaimSize, sizes.mean(-1).tolist(), np.hypot(between, mcse).tolist()))
