"""Effects: ordinal claims about test trials, such as `A.C: I > II`.

Each side of a claim comes down to one outcome on one type of test trial, in one stage of one group.
The claim's size is P(left) − P(right), each averaged over the times that its trial is shown.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cuewise.generative.designs.notation import Amounts, write
from cuewise.generative.errors import InputError
from cuewise.generative.trials import Array, Schedule


class Side(NamedTuple):
    """The probability of `outcome` on the test trials that show exactly `cues` (sorted, with any context)."""

    group: str
    stage: str
    cues: Amounts
    outcome: str

    def weights(self, schedules: list[Schedule]) -> list[np.ndarray]:
        """Per schedule, the (trial, outcome) weights that average this probability."""
        matches = [self._matches(schedule) for schedule in schedules]
        count = sum(int(match.sum()) for match in matches)
        if count == 0:
            raise InputError(f"the schedules have no test trial {write(self.cues)} in group {self.group!r}")
        return [match / count for match in matches]

    def _matches(self, schedule: Schedule) -> np.ndarray:
        trials, values = schedule.trials, dict(self.cues)
        rows = (np.asarray(trials.cues) == [values.get(cue, 0.0) for cue in schedule.cues]).all(axis=1)
        rows &= ~np.asarray(trials.feedback).any(axis=1)
        rows &= (np.array(schedule.stages) == self.stage) & (schedule.group == self.group)
        return np.outer(rows, np.array(schedule.outcomes) == self.outcome)


@dataclass(frozen=True)
class Claim:
    """That the `left` probability is greater than the `right`."""

    text: str
    left: Side
    right: Side

    def contrast(self, schedules: list[Schedule]) -> list[np.ndarray]:
        """Per schedule, (trial, outcome) weights: the sum of weights × probabilities is the claim's size."""
        pairs = zip(self.left.weights(schedules), self.right.weights(schedules), strict=True)
        return [left - right for left, right in pairs]


def claim_size(contrast: list[Array], probabilities: list[Array]) -> Array:
    """P(left) − P(right), from each group's choice probabilities (..., trial, outcome)."""
    return sum((weights * each).sum((-2, -1)) for weights, each in zip(contrast, probabilities, strict=True))


@dataclass(frozen=True)
class Effect:
    """What people show. It is present when all of its claims are."""

    name: str
    claims: tuple[Claim, ...]
