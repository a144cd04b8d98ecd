"""One concrete sequence of trials: the arrays that models and learners see, and their labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cuewise.generative.designs.coding import PLAIN, Coding

type Array = Any
"""A NumPy array, a JAX array or a tracer: the same code runs on all three."""


class Sizes(NamedTuple):
    """What a learner knows before trial 1. `trials` is there only to size a memory."""

    cues: int
    outcomes: int
    trials: int


class Trials(NamedTuple):
    """The arrays of a sequence. A learner's `step` gets one row of each.

    The paper's symbols are x, y, psb and lrn. A padding trial has no possible outcome.
    """

    cues: Array  # (trial, cue) float
    outcomes: Array  # (trial, outcome) float; 0 where there is no feedback
    possible: Array  # (trial, outcome) bool
    feedback: Array  # (trial, outcome) bool; true only where `possible` is

    @property
    def sizes(self) -> Sizes:
        return Sizes(self.cues.shape[-1], self.possible.shape[-1], self.cues.shape[-2])

    def before(self, index: Array) -> "Trials":
        """The same trials, with feedback and outcomes only on those before `index` (counted from 0)."""
        earlier = np.arange(len(self.cues))[:, None] < index
        outcomes = None if self.outcomes is None else self.outcomes * earlier
        return self._replace(outcomes=outcomes, feedback=self.feedback & earlier)

    def padded(self, length: int) -> "Trials":
        """These trials followed by padding, up to `length` in all."""
        return take(stack([self], length), 0)


def stack(many: Sequence[Trials], length: int = 0) -> Trials:
    """Sequences along a new leading axis, padded to the longest, or to `length` if that is more."""
    length = max(length, *(len(trials.cues) for trials in many))
    stacked = []
    for parts in zip(*many, strict=True):
        whole = np.zeros((len(parts), length, parts[0].shape[1]), np.result_type(*{part.dtype for part in parts}))
        for row, part in zip(whole, parts, strict=True):
            row[: len(part)] = part
        stacked.append(whole)
    return Trials(*stacked)


def take[T: tuple](arrays: T, rows: Any) -> T:
    """These rows of every array in a named tuple, such as Trials."""
    return type(arrays)(*(part[rows] for part in arrays))


@dataclass(frozen=True, eq=False)
class Schedule:
    """The trials that one group (or person) goes through, with their names."""

    trials: Trials
    cues: tuple[str, ...]
    outcomes: tuple[str, ...]
    stages: tuple[str, ...]  # per trial
    labels: tuple[str, ...]  # per trial: its cues as written, such as `A(0.5).B`
    group: str = ""
    coding: Coding = PLAIN  # how the stimuli, as written, became `cues`

    def __len__(self) -> int:
        return len(self.stages)
