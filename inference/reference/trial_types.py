"""What the samplers of the discrete models share. Their posteriors depend only on how often each type of trial came."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from cuewise.generative.trials import Array, Trials, take


def trial_types(trials: Trials) -> tuple[Trials, Array]:
    """The distinct trials with feedback, and how often each (index, type) has come before each index."""
    taught = trials.feedback.any(1)
    rows = np.hstack([trials.cues, trials.outcomes, trials.feedback])
    _, first, kind = np.unique(rows[taught], axis=0, return_index=True, return_inverse=True)
    came = np.zeros((len(rows) + 1, len(first)), int)
    came[np.flatnonzero(taught) + 1, kind] = 1
    return take(take(trials, taught), first), came.cumsum(0)


def same_evidence(trials: Trials, at: Sequence[int]) -> list[list[int]]:
    """The indices in runs with no feedback between them. A run has one posterior, so it is sampled once."""
    taught = np.r_[0, trials.feedback.any(1).cumsum()]
    return [list(run) for _, run in groupby(at, lambda index: taught[index])]
