"""The hierarchical model, in NumPyro: people differ, and each one learns as the learner does.

For each free parameter a person has a score on the real line. Φ(score), from 0 to 1, is their point along its
search range, so a standard normal score is spread evenly over that range.

    centre ~ Normal(0, 0.7)
    sd     ~ LogNormal(log 0.7, 0.5)        which results call the "spread"
    score  ~ Normal(centre, sd)
    each response ~ the choice or rating that the learner expects, given that person's parameters
"""

import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro.distributions import LogNormal, Normal

from cuewise.comparisons.workbench.fitting.likelihood import Likelihood
from cuewise.generative.trials import Array

CENTRE = (0.0, 0.7)  # the mean and sd of each prior
LOG_SD = (np.log(0.7), 0.5)


def prior_moments(count: int) -> Array:
    """The prior's means, and its sds, of the centres and then the log sds."""
    return np.repeat([CENTRE, LOG_SD], count, 0).T


def group(count: int) -> tuple[Array, Array]:
    with numpyro.plate("parameters", count):
        return numpyro.sample("centre", Normal(*CENTRE)), numpyro.sample("spread", LogNormal(*LOG_SD))


def hierarchical_model(likelihood: Likelihood) -> None:
    """NUTS can sample this as it stands, for a few people. `sampling` integrates the people out first."""
    declared = likelihood.space.free
    centre, sd = group(len(declared))
    with numpyro.plate("people", len(likelihood.everyone)):
        point = Normal().cdf(numpyro.sample("score", Normal(centre, sd).to_event(1)))
        free = jnp.stack([each.from_unit(point[:, index]) for index, each in enumerate(declared)], 1)
    numpyro.factor("responses", likelihood.traceable_total(free))
