"""Noisy-OR: each cue either is a cause of an outcome or is not, and any cause that is present may bring it about.

    h_ij ~ Bernoulli(π)        P(y_j = 1) = 1 − (1 − b)·Π_i (1 − s·h_ij·x_i)

Kruschke (2006) names this family, after Tenenbaum & Griffiths (2003). This member of it is our reading.
"""

import jax.numpy as jnp
import numpyro
from numpyro.distributions import Bernoulli

from cuewise.generative.parameters import Parameter
from cuewise.generative.trials import Array, Trials

CAUSE_PROBABILITY = Parameter(
    "cause_probability", 0.3, "π, the prior probability that a cue is a cause", "(0, 1)", (0.05, 0.95), scale="linear"
)
STRENGTH = Parameter(
    "strength", 0.9, "s, the chance that one cause brings the outcome", "(0, 1)", (0.1, 0.99), scale="linear"
)
BACKGROUND = Parameter(
    "background", 0.05, "b, the chance of the outcome without a cause", "(0, 1)", (0.001, 0.5), scale="log"
)


def log_chances(causes: Array, strength: Array, background: Array) -> tuple[Array, Array]:
    """The log probabilities that the outcome comes, and that it does not, when this many causes are present."""
    absent = jnp.log1p(-background) + causes * jnp.log1p(-strength)
    return jnp.log(-jnp.expm1(absent)), absent


def noisy_or(
    trials: Trials,
    cause_probability: Array = CAUSE_PROBABILITY.default,
    strength: Array = STRENGTH.default,
    background: Array = BACKGROUND.default,
) -> None:
    with numpyro.plate("outcomes", trials.sizes.outcomes, dim=-1):
        with numpyro.plate("cues", trials.sizes.cues, dim=-2):
            cause = numpyro.sample("cause", Bernoulli(cause_probability))
        comes, absent = log_chances(trials.cues @ cause, strength, background)
        numpyro.deterministic("prediction", jnp.exp(comes))
        with numpyro.plate("trials", trials.sizes.trials, dim=-2), numpyro.handlers.mask(mask=trials.feedback):
            numpyro.sample("outcome", Bernoulli(logits=comes - absent), obs=trials.outcomes)
