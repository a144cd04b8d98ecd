"""Regression whose weights drift at a rate that itself drifts (after Piray & Daw, 2020).

A weight's volatility v is the variance of its step. With ε ~ Beta((1 − λ)/(2λ), 1/2):

    v(t) = v(t − 1)·(1 − λ)/ε        w(t) ~ Normal(w(t − 1), v(t))        y ~ Normal(x·w, σ²)

Their model has one cue and one outcome. Here each pair has such a walk, which takes a step on the trials where the cue
is present and the outcome possible; and the weights of a compound add up. Cues that come alone then follow theirs.
"""

import jax.numpy as jnp
import numpyro
from numpyro.distributions import Beta, Normal

from cuewise.generative.models.regression import NOISE_VARIANCE, START_VARIANCE, observe
from cuewise.generative.parameters import Parameter
from cuewise.generative.trials import Array, Trials

VOLATILITY_RATE = Parameter(
    "volatility_rate", 0.15, "λ, how fast volatility changes", "[0.001, 1)", (0.01, 0.9), scale="log"
)
FIRST_VOLATILITY = Parameter(
    "first_volatility", 1.0, "v₀, the variance of a step at first", search=(0.001, 10), scale="log"
)


def volatile_regression(
    trials: Trials,
    prior_variance: Array = START_VARIANCE.default,
    noise_variance: Array = NOISE_VARIANCE.default,
    first_volatility: Array = FIRST_VOLATILITY.default,
    volatility_rate: Array = VOLATILITY_RATE.default,
) -> None:
    moves = (trials.cues != 0)[:, :, None] & trials.possible[:, None, :]
    kept = 1 - volatility_rate
    with numpyro.plate("outcomes", trials.sizes.outcomes, dim=-1):
        with numpyro.plate("cues", trials.sizes.cues, dim=-2):
            start = numpyro.sample("start", Normal(0, jnp.sqrt(prior_variance)))
            with numpyro.plate("steps", trials.sizes.trials, dim=-3):
                shock = numpyro.sample("shock", Beta(kept / (2 * volatility_rate), 0.5))
                step = numpyro.sample("step", Normal(0, 1))
        growth = jnp.exp((moves * jnp.log(kept / shock)).cumsum(0))
        volatility = numpyro.deterministic("volatility", first_volatility * growth)
        weight = numpyro.deterministic("weight", start + (moves * jnp.sqrt(volatility) * step).cumsum(0))
        observe(trials, jnp.einsum("ti,tij->tj", trials.cues, weight), noise_variance)
