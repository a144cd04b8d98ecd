"""A memory of the distinct stimuli that have had feedback, for EXIT, ALCOVE and Pearce's learner.

A streaming learner cannot know its stimuli in advance, so each becomes an exemplar when it is first trained.
"""

from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from cuewise.generative.errors import InputError
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.learner import Learner

MAX_WORK = 2e10  # values in the memory, times trials


class Exemplars(NamedTuple):
    cues: Array  # (exemplar, cue), oldest first, with a place for every trial to bring a new one
    used: Array  # (exemplar,) whether each place is taken

    @classmethod
    def empty(cls, sizes: Sizes) -> "Exemplars":
        return cls(jnp.zeros((sizes.trials, sizes.cues)), jnp.zeros(sizes.trials, bool))

    def matching(self, trial: Trials) -> Array:
        """Which exemplar (exemplar,) is this trial's stimulus, if any is."""
        return self.used & (self.cues == trial.cues).all(1)

    def including(self, trial: Trials) -> "Exemplars":
        """With this trial's stimulus too, if it is new and gets feedback."""
        is_new = trial.feedback.any() & ~self.matching(trial).any()
        place = is_new & (jnp.arange(len(self.used)) == self.used.sum())
        return Exemplars(jnp.where(place[:, None], trial.cues, self.cues), self.used | place)


def check_memory(learner: str, trials: Trials) -> None:
    cues, outcomes, length = trials.sizes
    longest = int(np.sqrt(MAX_WORK / (cues + outcomes)))
    if length > longest:
        raise InputError(
            f"{learner} keeps room for every trial to be a new exemplar, so with these cues and outcomes it takes up "
            f"to {longest:,} trials, not {length:,}. Use fewer, or a learner without exemplars"
        )


def with_fast_path(learner: Learner) -> Learner:
    """The learner, with a fast path whose memory has places only for the stimuli that will come."""
    return replace(learner, tuned=partial(_fast_path, learner))


def _fast_path(learner: Learner, parameters: Values, trials: Trials) -> Learner | None:
    sequences = trials.cues.reshape(-1, *trials.cues.shape[-2:])  # the trials may be stacked
    trained = trials.feedback.any(-1).reshape(len(sequences), -1)
    capacity = max(len({row.tobytes() for row in cues[kept]}) for cues, kept in zip(sequences, trained, strict=True))
    return _with_capacity(learner, max(capacity, 1)) if capacity < trials.sizes.trials else None


@cache  # the same object each time, so that it is compiled once
def _with_capacity(learner: Learner, capacity: int) -> Learner:
    def init(parameters: Values, sizes: Sizes, key: Array) -> Any:
        return learner.init(parameters, sizes._replace(trials=capacity), key)

    return replace(learner, init=init)
