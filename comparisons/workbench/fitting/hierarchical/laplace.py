"""A first, rough posterior of the group: the normal distribution that has its mode and its curvature there.

That is Laplace's approximation. It shows for which groups the nodes must be accurate, and is never itself reported.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.optimize import minimize

from cuewise.comparisons.workbench.fitting.hierarchical.model import prior_moments
from cuewise.comparisons.workbench.fitting.hierarchical.nodes import Nodes
from cuewise.generative.trials import Array


def approximate_groups(everyone: Sequence[Nodes], near: Array, rng: np.random.Generator) -> Array:
    """As many groups as there are in `near`, from whose mean the climb to the mode starts."""
    mean, sd = prior_moments(near.shape[1] // 2)

    @cache
    def cost(*group: float) -> tuple[float, Array, Array]:
        """Minus the log posterior, with its gradient and Hessian."""
        at = np.array(group)
        value, gradient, hessian = map(sum, zip(*(_derivatives(each, at) for each in everyone), strict=True))
        return (((at - mean) / sd) ** 2).sum() / 2 - value, (at - mean) / sd**2 - gradient, np.diag(sd**-2) - hessian

    mode = minimize(
        lambda at: cost(*at)[:2], near.mean(0), method="trust-ncg", jac=True, hess=lambda at: cost(*at)[2], tol=0.01
    )
    return rng.multivariate_normal(mode.x, np.linalg.inv(mode.hess), len(near))


def _derivatives(nodes: Nodes, group: Array) -> tuple[float, Array, Array]:
    """One person's log-likelihood, with its gradient and Hessian in the group.

    Take the slope and curvature that log Normal(score; centre, sd) would have if the score were known. Over the
    person's posterior, the gradient is the mean slope, and the Hessian the mean curvature plus the slope's covariance.
    """
    centre, log_sd = np.split(group, 2)
    sd = np.exp(log_sd)
    standard = ((nodes.scores - centre) / sd).T
    (share,) = nodes.shares(group[None])
    slopes = np.r_[standard / sd[:, None], standard**2 - 1]
    gradient = slopes @ share
    in_centre, in_log_sd = np.split(gradient, 2)
    in_both = np.diag(2 * in_centre)
    curvature = -np.block([[np.diag(sd**-2), in_both], [in_both, np.diag(2 * in_log_sd + 2)]])
    covariance = (slopes * share) @ slopes.T - np.outer(gradient, gradient)
    return nodes.log_likelihood(group[None]).item(), gradient, curvature + covariance
