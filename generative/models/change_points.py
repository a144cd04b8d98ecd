"""Shared variance with change points (Paskewitz & Jones, 2023, discussion).

Before each trial, with probability h, all the weights are drawn afresh from Normal(0, τ_i²). The variances stay.
"""

import jax
import jax.numpy as jnp
import numpyro
from numpyro.distributions import Bernoulli, Normal

from cuewise.generative.models.attention_prior import variances
from cuewise.generative.models.regression import NOISE_VARIANCE, observe
from cuewise.generative.models.shared_variance import PRECISION_RATE, PRECISION_SHAPE
from cuewise.generative.parameters import Parameter
from cuewise.generative.trials import Array, Trials

CHANGE = Parameter(
    "change_probability",
    0.01,
    "h, the chance on each trial that all weights are redrawn",
    "[0, 1]",
    (0.0001, 0.5),
    scale="log",
)


def change_point_shared_variance(
    trials: Trials,
    precision_shape: Array = PRECISION_SHAPE.default,
    precision_rate: Array = PRECISION_RATE.default,
    noise_variance: Array = NOISE_VARIANCE.default,
    change_probability: Array = CHANGE.default,
) -> None:
    variance = variances(trials, precision_shape, precision_rate)
    steps = trials.sizes.trials
    numpyro.deterministic("attention", variance[:, 0])
    with numpyro.plate("steps", steps, dim=-3):
        change = numpyro.sample("change", Bernoulli(change_probability))
    latest = jax.lax.cummax(jnp.where(change[:, 0, 0], jnp.arange(steps), 0))
    with numpyro.plate("outcomes", trials.sizes.outcomes, dim=-1):
        with numpyro.plate("cues", trials.sizes.cues, dim=-2), numpyro.plate("steps", steps, dim=-3):
            fresh = numpyro.sample("fresh", Normal(0, jnp.sqrt(variance)))
        weight = numpyro.deterministic("weight", jnp.asarray(fresh)[latest])
        observe(trials, jnp.einsum("ti,tij->tj", trials.cues, weight), noise_variance)
