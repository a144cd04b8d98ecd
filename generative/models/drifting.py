"""Shared variance with drifting weights (Paskewitz & Jones, 2023, footnote 3).

Attention sets only where the weights start:

    w_ij(0) ~ Normal(0, τ_i²),   w_ij(t) ~ Normal(w_ij(t − 1), q),   y_j ~ Normal(x·w_j(t), σ²)
"""

from dataclasses import replace

import jax.numpy as jnp
import numpyro
from numpyro.distributions import Normal

from cuewise.generative.models.attention_prior import variances
from cuewise.generative.models.regression import DRIFT_VARIANCE, NOISE_VARIANCE, observe
from cuewise.generative.models.shared_variance import PRECISION_RATE, PRECISION_SHAPE
from cuewise.generative.trials import Array, Trials

DRIFT = replace(DRIFT_VARIANCE, valid="[0, 1e4]")


def drifting_shared_variance(
    trials: Trials,
    precision_shape: Array = PRECISION_SHAPE.default,
    precision_rate: Array = PRECISION_RATE.default,
    noise_variance: Array = NOISE_VARIANCE.default,
    drift_variance: Array = DRIFT.default,
) -> None:
    variance = variances(trials, precision_shape, precision_rate)
    numpyro.deterministic("attention", variance[:, 0])
    with numpyro.plate("outcomes", trials.sizes.outcomes, dim=-1):
        with numpyro.plate("cues", trials.sizes.cues, dim=-2):
            start = numpyro.sample("start", Normal(0, jnp.sqrt(variance)))
            with numpyro.plate("steps", trials.sizes.trials, dim=-3):
                step = numpyro.sample("step", Normal(0, 1))
        weight = numpyro.deterministic("weight", start + jnp.sqrt(drift_variance) * step.cumsum(0))
        observe(trials, jnp.einsum("ti,tij->tj", trials.cues, weight), noise_variance)
