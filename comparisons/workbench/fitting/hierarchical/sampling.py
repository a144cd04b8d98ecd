"""A hierarchical fit, from end to end.

People are integrated out, and the group is drawn. Then people are drawn given the group, and last come the diagnostics.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from cuewise.comparisons.space import ParameterSpace
from cuewise.comparisons.workbench.fitting.hierarchical.group_sampler import sample_groups
from cuewise.comparisons.workbench.fitting.hierarchical.integration import (
    GROUPS,
    MAX_ERROR,
    MAX_PERSONAL_ERROR,
    Errors,
    first_nodes,
    refined,
)
from cuewise.comparisons.workbench.fitting.hierarchical.nodes import log_posterior
from cuewise.comparisons.workbench.fitting.likelihood import Likelihood
from cuewise.comparisons.workbench.fitting.maximum_likelihood import TAIL, Estimates
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array
from cuewise.inference.jax_helpers import float64
from cuewise.inference.model import CHAINS
from cuewise.inference.reference.diagnostics import MAX_RHAT, MIN_ESS, mixing

MAX_DIVERGING = 0.002
REDUCED = 64  # nodes for each person and parameter, that NUTS gets at first
CHEAP = 2**11  # nodes for each parameter, over everyone; NUTS gets more where people are few and the posterior is wide
MOST_GROUPS = 4 * GROUPS  # at which those nodes are calibrated, since with many parameters a few leave too much free
ATTEMPTS = 3  # at sampling the group
HOPELESS = 3 * MAX_ERROR  # an error that refining leaves only when the nodes are at their limit


class HierarchicalDraws(NamedTuple):
    """Draws, and how far they can be trusted."""

    # (chain, draw, row, parameter). The rows are Φ(centre), the sd, and then each person's point, Φ(score).
    draws: Array
    diverging: Array  # (chain, draw)
    energy: Array  # (chain, draw)
    rhat: Array  # (row, parameter)
    ess: Array  # in the bulk
    tail_ess: Array  # for the ends of intervals
    nodes: int  # the most that a person has
    error: float  # of integrating people out, for the group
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
        return (self.personal_error <= MAX_PERSONAL_ERROR) & self.group_converged

    def diagnostics(self) -> dict[str, Any]:
        return {
            "max_rhat": self.rhat.max(),
            "min_ess": self.ess.min(),
            "min_tail_ess": self.tail_ess.min(),
            "divergences": self.diverging.sum(),
            "nodes": self.nodes,
            "integration_error": self.error,
        }


@float64
def sample(likelihood: Likelihood, draws: int, seed: int) -> HierarchicalDraws:
    """The posterior of the group and of every person, with `draws` in each chain."""
    rng = stream(seed, "sampler")
    everyone, rough = refined(likelihood, *first_nodes(likelihood, rng), rng)
    size = len(likelihood.space.free) * int(np.clip(CHEAP // len(everyone), REDUCED, 4 * REDUCED))
    for attempt in range(1, ATTEMPTS + 1):
        chains = sample_groups(everyone, rough, size, draws, rng)
        groups = np.concatenate(chains.groups)

        # The errors are taken again, over the posterior itself, which guides the next attempt if they are too large.
        shuffled = rng.permutation(len(groups))
        checked = shuffled[:GROUPS]
        rough = groups[checked]
        errors = Errors.of(everyone, rough)
        of_reduction = (chains.potential.ravel()[checked] + log_posterior(everyone, rough)).std()
        error = float(np.hypot(errors.total, of_reduction))
        is_accurate = error <= MAX_ERROR and errors.personal.max() <= MAX_PERSONAL_ERROR
        if is_accurate or errors.total > HOPELESS or attempt == ATTEMPTS:
            break
        everyone, _ = refined(likelihood, everyone, rough, rng)
        if of_reduction > MAX_ERROR / 2:
            size *= 4 if of_reduction > 2 * MAX_ERROR else 2
            rough = groups[shuffled[:MOST_GROUPS]]

    centre, log_sd = np.split(groups, 2, 1)
    people = [ndtr(each.draw(groups, rng)) for each in everyone]
    rows = np.stack([ndtr(centre), np.exp(log_sd), *people], 1).reshape(CHAINS, draws, 2 + len(people), -1)

    reported = likelihood.space.from_unit(rows.clip(0, 1))  # as ArviZ gets them, since R-hat depends on the scale
    reported[:, :, 1] = rows[:, :, 1]
    rhat, ess, tail_ess = mixing(reported.transpose(2, 3, 0, 1))
    return HierarchicalDraws(
        draws=rows,
        diverging=chains.diverging,
        energy=chains.energy,
        rhat=np.fmin(rhat, np.inf),  # what never moved has no diagnostics, and has not mixed
        ess=np.fmax(ess, 0),
        tail_ess=np.fmax(tail_ess, 0),
        nodes=max(each.size for each in everyone),
        error=error,
        personal_error=errors.personal,
    )


def estimates(space: ParameterSpace, posterior: HierarchicalDraws) -> Estimates:
    """Each person's posterior mean point along the search ranges, and central interval."""
    value = space.from_unit(posterior.people.mean((0, 1)))
    low, high = space.from_unit(np.quantile(posterior.people, [TAIL, 1 - TAIL], (0, 1)))
    return Estimates(value, low, high, on_bound=np.zeros(value.shape, bool), converged=posterior.converged)


def group_columns(space: ParameterSpace, posterior: HierarchicalDraws) -> dict[str, Array]:
    """By parameter: the typical person's value with its interval, the sd between people, and the worst diagnostics.

    Only the diagnostics are given unless the group has converged.
    """
    typical, low, high = np.quantile(space.from_unit(posterior.draws[:, :, 0]), [0.5, TAIL, 1 - TAIL], (0, 1))
    sd = np.median(posterior.draws[:, :, 1], (0, 1))
    diagnostics = {"rhat": posterior.rhat.max(0), "ess": posterior.ess.min(0)}
    values = {"typical": typical, "low": low, "high": high, "spread": sd}
    return {name: np.where(posterior.group_converged, each, np.nan) for name, each in values.items()} | diagnostics
