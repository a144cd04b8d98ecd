"""Small things that several rivals share: some arithmetic, and their refusals."""

import jax.numpy as jnp
import numpy as np

from cuewise.generative.errors import InputError
from cuewise.generative.trials import Array, Trials


def power(base: Array, exponent: Array) -> Array:
    """base ** exponent, taken as 0 where the base is 0, with a finite gradient there."""
    return jnp.where(base > 0, jnp.exp(exponent * jnp.log(jnp.where(base > 0, base, 1))), 0)


def over_outcomes(values: Array, trial: Trials) -> Array:
    """The mean of `values` (..., outcome) over the outcomes that get feedback; 0 if none does.

    This is how a rule that was published for one outcome is extended to several.
    """
    return (values * trial.feedback).sum(-1) / jnp.maximum(trial.feedback.sum(), 1)


def track(average: Array, latest: Array, rate: Array, trial: Trials) -> Array:
    """Each cue's running `average` (cue,), moved towards `latest` if the cue is present and there is feedback."""
    takes_part = (trial.cues != 0) & trial.feedback.any()
    return average + rate * takes_part * (latest - average)


def refuse_negative_cues(learner: str, trials: Trials) -> None:
    refuse(learner, "cues of 0 or more", trials.cues, trials.cues < 0)


def refuse(learner: str, allowed: str, values: Array, is_wrong: Array) -> None:
    """Name the first of `values` (trial, ...) that `is_wrong` marks, if any, and say in words what is `allowed`."""
    if len(places := np.argwhere(is_wrong)):
        raise InputError(
            f"{learner} is defined only for {allowed}, but trial {places[0, -2] + 1} has one of "
            f"{values[tuple(places[0])]:g}. Rescale them, or use a learner such as rescorla-wagner"
        )
