"""Effects: ordinal claims about choices, such as `A.C: I > II`.

Each side of a claim is the probability of one outcome on one type of test trial, or the accuracy on training trials,
in one stage of one group; or it is a weighted sum of those. The claim's size is left − right, each averaged over the
times that its trials are shown.

Any side is an offset plus weights × choice probabilities. The offset is 0, except for accuracy with a single outcome,
where the right answer to "nothing happens" has the probability 1 − P(outcome).
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cuewise.generative.designs.notation import Amounts, write
from cuewise.generative.errors import InputError
from cuewise.generative.trials import Schedule


class Probability(NamedTuple):
    """The probability of `outcome` on the test trials that show exactly `cues` (sorted, with any context)."""

    group: str
    stage: str
    cues: Amounts
    outcome: str

    def weights(self, schedules: list[Schedule]) -> list[np.ndarray]:
        """Per schedule, the (trial, outcome) weights that average this probability."""
        shares = _shares(self, schedules, feedback=False)
        return [
            np.outer(share, np.array(schedule.outcomes) == self.outcome)
            for share, schedule in zip(shares, schedules, strict=True)
        ]

    def offset(self, schedules: list[Schedule]) -> float:
        return 0.0


class Accuracy(NamedTuple):
    """The probability of choosing what then came, on the trials with feedback: all, or those that show `cues`."""

    group: str
    stage: str
    cues: Amounts | None

    def weights(self, schedules: list[Schedule]) -> list[np.ndarray]:
        """Per schedule, the (trial, outcome) weights that average this probability, but for its offset."""
        weights = []
        for share, schedule in zip(_shares(self, schedules, feedback=True), schedules, strict=True):
            came = schedule.trials.outcomes != 0
            weights.append(share[:, None] * np.where(came.any(1, keepdims=True), came, -1))
        return weights

    def offset(self, schedules: list[Schedule]) -> float:
        """The share of the trials on which nothing came."""
        return -float(sum(np.minimum(weights, 0).sum() for weights in self.weights(schedules)))


type Term = Probability | Accuracy
type Weighted = tuple[tuple[float, Term], ...]


class Sum(NamedTuple):
    """Terms, each with a positive weight. What a claim subtracts on one side is added to the other."""

    terms: Weighted

    def weights(self, schedules: list[Schedule]) -> list[np.ndarray]:
        """Per schedule, the (trial, outcome) weights that give this sum, but for its offset."""
        parts = [[weight * each for each in term.weights(schedules)] for weight, term in self.terms]
        return [np.sum(each, 0) for each in zip(*parts, strict=True)]

    def offset(self, schedules: list[Schedule]) -> float:
        return sum(weight * term.offset(schedules) for weight, term in self.terms)


def terms_of(side: Term | Sum) -> Weighted:
    """Any side of a claim, as terms with their weights."""
    return side.terms if isinstance(side, Sum) else ((1.0, side),)


def _shares(term: Term, schedules: list[Schedule], feedback: bool) -> list[np.ndarray]:
    """Per schedule, each trial's share in the mean over the term's trials."""
    matches = [_matches(term, schedule, feedback) for schedule in schedules]
    count = sum(int(match.sum()) for match in matches)
    if count == 0:
        kind = "training" if feedback else "test"
        raise InputError(f"the schedules have no {kind} trial {write(term.cues or ())} in group {term.group!r}")
    return [match / count for match in matches]


def _matches(term: Term, schedule: Schedule, feedback: bool) -> np.ndarray:
    if schedule.group != term.group:
        return np.zeros(len(schedule), bool)
    trials = schedule.trials
    rows = (np.array(schedule.stages) == term.stage) & (np.asarray(trials.feedback).any(axis=1) == feedback)
    if term.cues is not None:
        values = dict(schedule.coding.encode(term.cues))
        rows &= (np.asarray(trials.cues) == [values.get(cue, 0.0) for cue in schedule.cues]).all(axis=1)
    return rows


@dataclass(frozen=True)
class Claim:
    """That the `left` side is greater than the `right`.

    `written` has the two sides as the text has them, where a term that is subtracted has a negative weight.
    """

    text: str
    left: Term | Sum
    right: Term | Sum
    written: tuple[Weighted, Weighted] = field(compare=False, repr=False)


@dataclass(frozen=True)
class Effect:
    """What people show. It is present when all of its claims are."""

    name: str
    claims: tuple[Claim, ...]
