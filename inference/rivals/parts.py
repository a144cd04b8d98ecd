"""Some arithmetic that several rivals share."""

import jax.numpy as jnp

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
