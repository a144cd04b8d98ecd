"""Running a declaration at given values of its latent sites, and reading off its log densities.

A site's *position* is its value on an unconstrained scale: the logarithm of a variance, say, or the logit of a rate.
A discrete site's position is its value.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax.numpy as jnp
from numpyro import handlers
from numpyro.distributions import Independent, constraints
from numpyro.distributions.transforms import biject_to

from cuewise.generative.trials import Array
from cuewise.inference.jax_helpers import ANY_KEY
from cuewise.inference.rewriting import Site, core_of
from cuewise.inference.seeding import seeded
from cuewise.inference.threads import one_at_a_time

type Positions = dict[str, Array]
type Sites = dict[str, Site]


@one_at_a_time
def run_at(function: Callable[[], Any], positions: Positions, key: Array = ANY_KEY) -> tuple[Any, Sites]:
    """What a NumPyro `function` returns, and its sites. A latent site without a position is drawn from its prior."""
    placed = handlers.substitute(seeded(function, key), substitute_fn=partial(_value_at, positions))
    with handlers.trace() as sites:
        returned = placed()
    return returned, {name: site for name, site in sites.items() if site["type"] in ("sample", "deterministic")}


def is_latent(site: Site) -> bool:
    return site["type"] == "sample" and not site["is_observed"]


def latent(sites: Sites) -> Sites:
    return {name: site for name, site in sites.items() if is_latent(site)}


def observed(sites: Sites) -> Sites:
    """A `numpyro.factor` counts as observed."""
    return {name: site for name, site in sites.items() if site.get("is_observed")}


def is_factor(site: Site) -> bool:
    return bool(site.get("infer", {}).get("is_auxiliary"))


def is_discrete(site: Site) -> bool:
    return site["fn"].support.is_discrete


def is_boolean(site: Site) -> bool:
    support = site["fn"].support
    return getattr(support, "base_constraint", support) is constraints.boolean


def bounds_of(site: Site) -> tuple[Array, Array]:
    """The least and the greatest value of a discrete site's elements. Either may be infinite."""
    if is_boolean(site):
        return 0, 1
    support = core_of(site["fn"]).support
    return getattr(support, "lower_bound", -jnp.inf), getattr(support, "upper_bound", jnp.inf)


def positions_of(sites: Sites) -> Positions:
    """Where the latent sites are."""
    return {
        name: jnp.asarray(site["value"], int) if is_discrete(site) else biject_to(site["fn"].support).inv(site["value"])
        for name, site in latent(sites).items()
    }


def log_density_of(site: Site) -> Array:
    """A sample site's log density, element by element."""
    distribution = site["fn"]
    scale = 1.0 if site["scale"] is None else site["scale"]
    while isinstance(distribution, Independent) and jnp.ndim(scale) == 0:
        distribution = distribution.base_dist
    return scale * distribution.log_prob(site["value"])


def log_priors(sites: Sites, positions: Positions) -> dict[str, Array]:
    """The log density of each latent site's position, given the sites before it."""
    logs = {}
    for name, site in latent(sites).items():
        log = log_density_of(site).sum()
        support = site["fn"].support
        if is_discrete(site):
            logs[name] = jnp.where(support(site["value"]).all(), log, -jnp.inf)
        else:
            transform = biject_to(support)
            position = positions[name] if name in positions else transform.inv(site["value"])
            logs[name] = log + transform.log_abs_det_jacobian(position, site["value"]).sum()
    return logs


def log_likelihoods(sites: Sites) -> dict[str, Array]:
    """The log density of each observed site."""
    return {name: log_density_of(site).sum() for name, site in observed(sites).items()}


def observations(sites: Sites) -> dict[str, tuple[Array, Array]]:
    """For each observed site but the outcome: what it may tell a trial's prediction, and its log density."""
    logs = {name: log_density_of(site) for name, site in observed(sites).items() if name != "outcome"}
    return {name: (_told_by(sites[name], log), log) for name, log in logs.items()}


def total(logs: Mapping[str, Array]) -> Array:
    return sum(logs.values(), jnp.zeros(()))


def values_of(sites: Sites) -> dict[str, Array]:
    return {name: site["value"] for name, site in sites.items()}


def _told_by(site: Site, log_density: Array) -> Array:
    """An observed site tells its value, and a factor its log density, unless it says otherwise."""
    if not site.get("infer", {}).get("informs_prediction", True):
        return jnp.zeros(())
    return log_density if is_factor(site) else site["value"]


def _value_at(positions: Positions, site: Site) -> Array | None:
    if not is_latent(site) or site["name"] not in positions:
        return None
    position = jnp.asarray(positions[site["name"]])
    if (row := site["infer"].get("_scan_current_index")) is not None:  # which NumPyro's `scan` gives each of its steps
        position = position[row]
    return position if is_discrete(site) else biject_to(site["fn"].support)(position)
