"""Response rules: from a prediction to the probability of choosing each possible outcome.

"softmax" is Equation 19 of Paskewitz & Jones, P ∝ exp(κ·prediction). "matching" takes predictions that are
probabilities already, P ∝ prediction. Where a design has one outcome, the choice is between it and its absence,
predicted at 1 − prediction; for softmax that gives logistic(κ(2·prediction − 1)), which is our extension.
"""

from typing import Literal

import jax
import jax.numpy as jnp

from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Array

type Rule = Literal["softmax", "matching"]

RESPONSE_SCALE = Parameter(
    "response_scale", 5.0, "κ, how sharply choices follow predictions", "[0, inf)", (0.1, 10), scale="log"
)


def options(possible: Array) -> Array:
    """Which answers (..., outcome + 1) are open. The last is "nothing happens", open only with one outcome."""
    nothing = (possible.shape[-1] == 1) | ~possible.any(-1, keepdims=True)  # padding needs one option too
    return jnp.concatenate([possible, nothing], -1)


def log_choices(rule: Rule, parameters: Values, prediction: Array, possible: Array) -> Array:
    """The log probability (..., outcome + 1) of each answer. `prediction` and `possible` are (..., outcome)."""
    strength = jnp.concatenate([prediction, 1 - prediction[..., :1]], -1)
    if rule == "matching":
        strength = jnp.log(jnp.maximum(strength, 1e-300))
    scale = parameters.get(RESPONSE_SCALE.name, 1.0)  # a learner need not have one
    return jax.nn.log_softmax(jnp.where(options(possible), scale * strength, -jnp.inf))


def choices(rule: Rule, parameters: Values, prediction: Array, possible: Array) -> Array:
    """The probability (..., outcome) of choosing each outcome; 0 where it is not possible."""
    return jnp.exp(log_choices(rule, parameters, prediction, possible)[..., :-1])
