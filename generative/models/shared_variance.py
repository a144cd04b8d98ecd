"""The shared-variance model behind Bayesian derived attention (Paskewitz & Jones, 2023, section 2.3).

    τ_i⁻² ~ Gamma(α, rate β)        one for each cue i
    w_ij  ~ Normal(0, τ_i²)         the same variance for every outcome j
    y_j   ~ Normal(x·w_j, σ²)

A cue that has had large weights probably has a large τ², so its next weights are shrunk less: τ² is attention.
This prior is automatic relevance determination (Tipping, 2001). The paper's φ̃0 and φ̃1 are −β and α − 1.
"""

import jax.numpy as jnp
import numpyro
from numpyro.distributions import Gamma, Normal

from cuewise.generative.models.regression import NOISE_VARIANCE, observe
from cuewise.generative.parameters import Parameter
from cuewise.generative.trials import Array, Trials

PRECISION_SHAPE = Parameter(
    "precision_shape", 3.0, "α, the shape of the prior on 1/τ²", "[0.1, 1e6]", (2, 12), scale="linear"
)
PRECISION_RATE = Parameter(
    "precision_rate", 0.4, "β, its rate; a small one is sceptical", search=(0.01, 10), scale="log"
)


def shared_variance(
    trials: Trials,
    precision_shape: Array = PRECISION_SHAPE.default,
    precision_rate: Array = PRECISION_RATE.default,
    noise_variance: Array = NOISE_VARIANCE.default,
) -> None:
    cues = numpyro.plate("cues", trials.sizes.cues, dim=-2)
    with cues:
        precision = numpyro.sample("precision", Gamma(precision_shape, precision_rate))
    numpyro.deterministic("attention", 1 / precision[:, 0])
    with numpyro.plate("outcomes", trials.sizes.outcomes, dim=-1):
        with cues:
            weight = numpyro.sample("weight", Normal(0, 1 / jnp.sqrt(precision)))
        observe(trials, trials.cues @ weight, noise_variance)
