"""Regression with a variance for each weight (Neal, 1996): shared variance without the sharing.

    τ_ij⁻² ~ Gamma(α, rate β)        one for each cue i and outcome j
    w_ij   ~ Normal(0, τ_ij²)
    y_j    ~ Normal(x·w_j, σ²)

A weight has the same prior as under shared variance, but what a cue did for one outcome says nothing about another. So
this is the control which shows that derived attention comes from the sharing. With one outcome, the two are the same.
"""

import jax.numpy as jnp
import numpyro
from numpyro.distributions import Gamma, Normal

from cuewise.generative.models.regression import NOISE_VARIANCE, observe
from cuewise.generative.models.shared_variance import PRECISION_RATE, PRECISION_SHAPE
from cuewise.generative.trials import Array, Trials


def separate_variance(
    trials: Trials,
    precision_shape: Array = PRECISION_SHAPE.default,
    precision_rate: Array = PRECISION_RATE.default,
    noise_variance: Array = NOISE_VARIANCE.default,
) -> None:
    with numpyro.plate("outcomes", trials.sizes.outcomes, dim=-1):
        with numpyro.plate("cues", trials.sizes.cues, dim=-2):
            precision = numpyro.sample("precision", Gamma(precision_shape, precision_rate))
            weight = numpyro.sample("weight", Normal(0, 1 / jnp.sqrt(precision)))
        observe(trials, trials.cues @ weight, noise_variance)
