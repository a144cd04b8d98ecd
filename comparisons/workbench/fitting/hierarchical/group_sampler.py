"""The group's posterior, by the No-U-Turn sampler (NUTS; Hoffman & Gelman, 2014, Journal of Machine Learning Research).

NUTS needs tens of thousands of gradients, which would be slow over all the nodes. So it gets a few for each person,
whose weights are calibrated to give the same posterior as all of them.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro.infer.hmc import hmc
from numpyro.infer.util import potential_energy

from cuewise.comparisons.workbench.fitting.hierarchical.model import group
from cuewise.comparisons.workbench.fitting.hierarchical.nodes import Nodes, coefficients, log_posterior, widened
from cuewise.generative.trials import Array
from cuewise.inference.jax_helpers import keys
from cuewise.inference.model import CHAINS
from cuewise.inference.seeding import quick_key
from cuewise.inference.threads import one_at_a_time

WARM_UP = 100  # steps, which find only the step size
ACCEPTANCE = 0.9
RIDGE = 0.3  # on the mean square change in the log weights
CALIBRATION_STEPS = 3


class Chains(NamedTuple):
    """Arrays (chain, draw, ...)."""

    groups: Array
    diverging: Array
    energy: Array
    potential: Array  # minus the log posterior that NUTS followed


def sample_groups(everyone: Sequence[Nodes], rough: Array, size: int, draws: int, rng: np.random.Generator) -> Chains:
    """Draws of the group.

    Args:
        everyone: Each person's nodes.
        rough: Groups that are roughly from the posterior, which give the starts and the mass matrix.
        size: How many nodes stand in for each person's.
        draws: How many in each chain.
        rng: The random numbers.
    """
    features = np.stack([each.features() for each in reduced(everyone, widened(rough), size, rng)], 1)
    covariance = np.cov(rough.T)
    starts = rng.multivariate_normal(rough.mean(0), 4 * covariance, CHAINS)  # far apart, for R-hat's sake
    return Chains(*map(np.asarray, _nuts(draws, features, covariance, starts, keys(rng, CHAINS))))


def reduced(everyone: Sequence[Nodes], groups: Array, size: int, rng: np.random.Generator) -> list[Nodes]:
    """`size` of each person's nodes, with weights that give the same posterior as all of them at these groups.

    The weights take Gauss-Newton steps, with a ridge. The slope of a log sum in a log weight is that node's share.
    Only the total over people has to be right, so each weight changes little.
    """
    wanted = log_posterior(everyone, groups)
    few = [each.thinned(each.importance(groups[: len(groups) // 4]), size, rng) for each in everyone]
    for _ in range(CALIBRATION_STEPS):
        gram = RIDGE / size * np.eye(len(groups))
        for nodes in few:
            slopes = nodes.shares(groups)
            gram += slopes @ slopes.T
        multipliers = np.linalg.solve(gram, wanted - log_posterior(few, groups))
        for person, nodes in enumerate(few):
            change = (multipliers @ nodes.shares(groups)).clip(-1, 1)  # the slopes hold only for small changes
            few[person] = Nodes(nodes.scores, nodes.log_weight + change)
    return few


def integrated_model(features: Array) -> None:
    """`hierarchical_model`, with each person integrated out by a sum over their nodes (feature, person, node)."""
    centre, sd = group(len(features) // 2 - 1)
    terms = jnp.exp(jnp.tensordot(coefficients(jnp.concatenate([centre, jnp.log(sd)]), jnp), features, 1))
    numpyro.factor("responses", jnp.log(terms.sum(1) + 1e-300).sum())


@one_at_a_time
@partial(jax.jit, static_argnums=0)
@partial(jax.vmap, in_axes=(None, None, None, 0, 0))
def _nuts(draws: int, features: Array, covariance: Array, start: Array, key: Array) -> Chains:
    def potential(at: Array) -> Array:
        sites = dict(zip(("centre", "spread"), jnp.split(at, 2), strict=True))
        return potential_energy(integrated_model, (features,), {}, sites)

    init, step = hmc(potential)
    metric = {"inverse_mass_matrix": covariance, "dense_mass": True, "adapt_mass_matrix": False}
    first = init(start, WARM_UP, step_size=0.3, target_accept_prob=ACCEPTANCE, rng_key=quick_key(key), **metric)

    def advance(state: Any, _: None) -> tuple[Any, Chains]:
        state = step(state)
        return state, Chains(state.z, state.diverging, state.energy, state.potential_energy)

    _, chain = jax.lax.scan(advance, first, length=WARM_UP + draws)
    return Chains(*(each[WARM_UP:] for each in chain))
