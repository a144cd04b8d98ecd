"""A hierarchical fit by the No-U-Turn sampler (NUTS; Hoffman & Gelman, 2014, Journal of Machine Learning Research).

NUTS draws the group, with people integrated out. Then people are drawn given the group, and last come the diagnostics.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro.infer import MCMC, NUTS
from scipy.special import ndtr

from cuewise.comparisons.space import ParameterSpace
from cuewise.comparisons.workbench.fitting.hierarchical import refine_grid
from cuewise.comparisons.workbench.fitting.hierarchical.grid import Grid, masses, product
from cuewise.comparisons.workbench.fitting.hierarchical.model import group
from cuewise.comparisons.workbench.fitting.hierarchical.refine_grid import CHEAP_TABLE, MAX_ERROR
from cuewise.comparisons.workbench.fitting.likelihood import Likelihood
from cuewise.comparisons.workbench.fitting.maximum_likelihood import TAIL, Estimates
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array
from cuewise.inference.jax_helpers import float64, keys, one_at_a_time
from cuewise.inference.model import CHAINS
from cuewise.inference.reference.diagnostics import MAX_RHAT, MIN_ESS, mixing

WARM_UP = 400
MAX_DIVERGING = 0.002


class HierarchicalDraws(NamedTuple):
    """Draws, and how far they can be trusted."""

    # (chain, draw, row, parameter). The rows are Φ(centre), the sd, and then each person's point, Φ(score).
    draws: Array
    diverging: Array  # (chain, draw)
    energy: Array  # (chain, draw)
    rhat: Array  # (row, parameter)
    ess: Array  # in the bulk
    tail_ess: Array  # for the ends of intervals
    nodes: int
    error: float  # of the grid, for the group
    personal_error: Array  # (person,)

    @property
    def people(self) -> Array:
        return self.draws[:, :, 2:]

    @property
    def least_ess(self) -> float:
        return min(self.ess.min(), self.tail_ess.min())

    @property
    def mixed(self) -> bool:
        return bool(self.rhat.max() < MAX_RHAT and self.least_ess >= MIN_ESS and self.diverging.mean() <= MAX_DIVERGING)

    @property
    def group_converged(self) -> bool:
        return self.mixed and self.error <= MAX_ERROR

    @property
    def converged(self) -> Array:
        """For each person."""
        return (self.personal_error <= MAX_ERROR) & self.group_converged

    def diagnostics(self) -> dict[str, Any]:
        return {
            "max_rhat": self.rhat.max(),
            "min_ess": self.ess.min(),
            "min_tail_ess": self.tail_ess.min(),
            "divergences": self.diverging.sum(),
            "nodes": self.nodes,
            "integration_error": self.error,
        }


class ReducedGrid(NamedTuple):
    """A grid, reduced by a truncated singular value decomposition to what matters for groups near the posterior.

    Such groups' weights along an axis are all mixtures of a few patterns, so the table is summed against those
    once. With hundreds of people this makes each step of NUTS many times cheaper.
    """

    scores: list[Array]  # for each axis: the edges of its bins
    patterns: list[Array]  # (bin, pattern)
    table: Array  # (person, combination of patterns)

    @classmethod
    def of(cls, grid: Grid, groups: Array) -> "ReducedGrid":
        table = grid.table
        patterns = []
        for axis, weights in zip(grid.axes, grid.weights(groups), strict=True):
            usual = weights.mean(0)  # so that the rare places, where a few people live, are as accurate as any
            _, sizes, basis = np.linalg.svd(weights / usual, full_matrices=False)
            kept = basis[sizes > 1e-5 * sizes[0]] if grid.table.size > CHEAP_TABLE else np.eye(len(usual))
            table = np.tensordot(table, kept * usual, (1, 1))
            patterns.append(axis.nearness @ (kept / usual).T)
        return cls([axis.scores for axis in grid.axes], patterns, table.reshape(len(table), -1))

    def log_likelihood(self, centres: Array, sds: Array) -> Array:
        along = zip(self.scores, centres, sds, self.patterns, strict=True)
        weights = product([masses(edges, mean, sd, jax.scipy.special.ndtr) @ kept for edges, mean, sd, kept in along])
        return jnp.log(jnp.maximum(self.table @ weights, 1e-300)).sum()


def integrated_model(reduced: ReducedGrid) -> None:
    """`hierarchical_model`, with each person's parameters integrated out."""
    numpyro.factor("responses", reduced.log_likelihood(*group(len(reduced.scores))))


@one_at_a_time
@partial(jax.jit, static_argnums=0)
def _nuts(draws: int, reduced: ReducedGrid, starts: Array, covariance: Array, key: Array) -> Any:
    sites = ("centre", "spread")
    kernel = NUTS(
        partial(integrated_model, reduced),
        dense_mass=[sites],
        inverse_mass_matrix={sites: covariance},
        target_accept_prob=0.9,
    )
    mcmc = MCMC(
        kernel, num_warmup=WARM_UP, num_samples=draws, num_chains=CHAINS, chain_method="vectorized", progress_bar=False
    )
    first = dict(zip(sites, jnp.split(starts, 2, -1), strict=True))
    mcmc.run(key, init_params=first, extra_fields=["potential_energy", "energy"])
    return mcmc.get_samples(group_by_chain=True), mcmc.get_extra_fields(group_by_chain=True)


@float64
def sample(likelihood: Likelihood, draws: int, seed: int) -> HierarchicalDraws:
    """The posterior of the group and of every person, with `draws` in each chain."""
    rng = stream(seed, "sampler")
    grid, rough = refine_grid.integrate(likelihood, rng)

    # The group. Chains start far apart, for R-hat's sake.
    covariance = np.cov(rough.T)
    wide = rng.multivariate_normal(rough.mean(0), 4 * covariance, 1000)
    sampled = _nuts(draws, ReducedGrid.of(grid, wide), wide[:CHAINS], covariance, keys(rng))
    sites, extra = jax.tree.map(np.asarray, sampled)
    groups = np.concatenate(np.concatenate([sites["centre"], np.log(sites["spread"])], -1))

    # The people, given each draw of the group.
    people = refine_grid.draw_people(likelihood, grid, groups, rng).reshape(CHAINS, draws, len(likelihood.everyone), -1)
    rows = np.concatenate([ndtr(sites["centre"])[:, :, None], sites["spread"][:, :, None], people], 2)

    # Diagnostics. What NUTS followed, against the whole table, shows any error that reducing the grid added.
    rhat, ess, tail_ess = mixing(rows.transpose(2, 3, 0, 1))
    some = rng.choice(len(groups), 200, replace=False)
    errors = refine_grid.errors(grid, groups[some])
    reduction_error = (extra["potential_energy"].ravel()[some] + refine_grid.log_posterior(grid, groups[some])).std()
    return HierarchicalDraws(
        draws=rows,
        diverging=extra["diverging"],
        energy=extra["energy"],
        rhat=np.fmin(rhat, np.inf),  # what never moved has no diagnostics, and has not mixed
        ess=np.fmax(ess, 0),
        tail_ess=np.fmax(tail_ess, 0),
        nodes=grid.table[0].size,
        error=float(np.linalg.norm([*errors.group, reduction_error])),
        personal_error=np.linalg.norm(errors.people, axis=0),
    )


def estimates(space: ParameterSpace, posterior: HierarchicalDraws) -> Estimates:
    """Each person's posterior mean point along the search ranges, and central interval."""
    value = space.from_unit(posterior.people.mean((0, 1)))
    low, high = space.from_unit(np.quantile(posterior.people, [TAIL, 1 - TAIL], (0, 1)))
    return Estimates(value, low, high, on_bound=np.zeros(value.shape, bool), converged=posterior.converged)


def group_columns(space: ParameterSpace, posterior: HierarchicalDraws) -> dict[str, Array]:
    """By parameter: the typical person's value with its interval, the sd between people, and the worst diagnostics."""
    typical, low, high = np.quantile(space.from_unit(posterior.draws[:, :, 0]), [0.5, TAIL, 1 - TAIL], (0, 1))
    sd = np.median(posterior.draws[:, :, 1], (0, 1))
    diagnostics = {"rhat": posterior.rhat.max(0), "ess": posterior.ess.min(0)}
    return {"typical": typical, "low": low, "high": high, "spread": sd, **diagnostics}
