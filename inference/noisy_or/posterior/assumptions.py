"""What the enumeration of noisy-OR assumes, written out so that it can be checked against the declaration."""

import numpy as np

from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.model import Point


def log_prior(parameters: Values, cause: Array) -> Array:
    """Of each cue's being a cause (1) or not (0)."""
    return np.where(cause == 1, np.log(parameters["cause_probability"]), np.log1p(-parameters["cause_probability"]))


def log_absence(parameters: Values, causes: Array) -> Array:
    """The log probability that the background fails to bring the outcome, and so does each of this many causes."""
    return np.log1p(-parameters["background"]) + causes * np.log1p(-parameters["strength"])


def log_likelihood(absence: Array, outcomes: Array) -> Array:
    """Of outcomes that are 0 or 1, given `log_absence`."""
    return np.where(outcomes == 1, np.log(-np.expm1(absence)), absence)


def noisy_or(parameters: Values, trials: Trials, rng: np.random.Generator) -> Point:
    cause = rng.integers(2, size=trials.sizes[:2])
    absence = log_absence(parameters, trials.cues @ cause)
    log_density = log_prior(parameters, cause).sum() + log_likelihood(absence, trials.outcomes)[trials.feedback].sum()
    return Point({"cause": cause, "prediction": -np.expm1(absence)}, log_density)
