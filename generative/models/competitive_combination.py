"""Competitive combination, after Dayan & Long (1998) and Dayan, Kakade & Montague (2000).

Each cue is an expert that predicts the whole outcome. The cues of a compound do not add up: their predictions are
averaged, and a cue's share is its reliability ρ.

    π_i = x_i ρ_i / Σ_k x_k ρ_k        y_j ~ Normal(Σ_i π_i w_ij, variance 1 / Σ_k x_k ρ_k)

The priors are ours, and so is one reliability for all of a cue's outcomes:

    w_ij ~ Normal(0, τ²)        ρ_i ~ Gamma(α, rate β)

A trial without cues has no expert. It predicts 0, and teaches nothing.
"""

import jax.numpy as jnp
import numpyro
from numpyro.distributions import Gamma, Normal

from cuewise.generative.models.regression import START_VARIANCE, observe
from cuewise.generative.parameters import Parameter
from cuewise.generative.trials import Array, Trials

RELIABILITY_SHAPE = Parameter(
    "reliability_shape", 3.0, "α, the shape of the prior on a reliability", "[0.5, 1e6]", (1, 12), scale="linear"
)
RELIABILITY_RATE = Parameter("reliability_rate", 1.0, "β, its rate", "[1e-6, 1e6]", (0.1, 10), scale="log")


def competitive_combination(
    trials: Trials,
    prior_variance: Array = START_VARIANCE.default,
    reliability_shape: Array = RELIABILITY_SHAPE.default,
    reliability_rate: Array = RELIABILITY_RATE.default,
) -> None:
    with numpyro.plate("cues", trials.sizes.cues):
        reliability = numpyro.sample("reliability", Gamma(reliability_shape, reliability_rate))
    say = trials.cues * reliability
    precision = jnp.where(trials.cues.any(1), say.sum(1), 1)[:, None]
    with numpyro.plate("outcomes", trials.sizes.outcomes, dim=-1):
        with numpyro.plate("experts", trials.sizes.cues, dim=-2):
            weight = numpyro.sample("weight", Normal(0, jnp.sqrt(prior_variance)))
        observe(trials, say / precision @ weight, 1 / precision)
