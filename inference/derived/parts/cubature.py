"""Means under a Gaussian, from fixed points that treat all its coordinates alike.

Random points would favour one cue over another, and so invent effects. These are the fully symmetric rule of degree 5:
the centre, ±√3 along each axis, and the four corners of each pair of axes. It is exact for polynomials of degree 5, and
takes in full how any two coordinates interact. Where a function is quadratic in both, their corners add nothing, and
are left out. Such coordinates are called *linear* here, and come after the others, which are *curved*.

That rule fails where many uncertain weights add up inside a sigmoid, and at a sharp peak, by far more than unlike
treatment of cues could. There the means come from `scattered` points instead (quasi-Monte Carlo). But those are noisy
in a product of weights and scales, where the rule is good. So they are used only where they show it to be wrong.

>>> points, weights = rule(curved=2, size=5)
>>> round(float(weights @ (points[:, 0] ** 2 * points[:, 4] ** 2)), 12)
1.0
"""

from functools import cache
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import scipy  # which loads scipy.stats only when it is used
from jax.scipy.linalg import solve_triangular

from cuewise.generative.trials import Array

NODES = 8  # along a curved axis of the finer rule, or of the grid
PLACES, WEIGHTS = np.polynomial.hermite_e.hermegauss(NODES)  # of those nodes, by Gauss–Hermite quadrature
WEIGHTS /= WEIGHTS.sum()
SCATTERED = {8: 16384, 16: 8192, np.inf: 4096}  # points, for up to so many coordinates; they cost about the same
BLOCKS = 16  # of them, whose differences give their standard error


def point_count(curved: int, size: int) -> int:
    return 1 + 2 * size + 2 * curved * (2 * size - curved - 1)


@cache
def rule(curved: int, size: int) -> tuple[Array, Array]:
    """The points (point, coordinate) for a standard normal, and their weights, of which some are negative."""
    axes = np.sqrt(3) * np.eye(size)
    one, other = np.triu_indices(curved, 1, size)
    corners = [a * axes[one] + b * axes[other] for a, b in product((1, -1), repeat=2)]
    pairs = np.bincount(np.r_[one, other], minlength=size)  # that each axis is in
    weights = np.r_[np.tile(1 / 6 - pairs / 18, 2), np.full(4 * len(one), 1 / 36)]
    return np.concatenate([np.zeros((1, size)), axes, -axes, *corners]), np.r_[1 - weights.sum(), weights]


@cache
def finer_rule(curved: int, size: int) -> tuple[Array, Array]:
    """The rule with NODES points along each curved axis in place of three. It is worse for sums of them."""
    nodes, weights = np.r_[PLACES, np.sqrt(3) * np.r_[-1, 0, 1]], np.r_[WEIGHTS, -1 / 6, -2 / 3, -1 / 6]
    added = np.kron(np.eye(curved, size), nodes[:, None]), np.tile(weights, curved)
    return np.r_[rule(curved, size)[0], added[0]], np.r_[rule(curved, size)[1], added[1]]


@cache
def grid(curved: int, size: int) -> tuple[Array, Array]:
    """For very few curved axes: every combination of NODES points along them, with the rule for the linear ones."""
    linear, shares = rule(0, size - curved)
    *along, other = np.indices([NODES] * curved + [len(shares)]).reshape(curved + 1, -1)
    return np.c_[PLACES[along].T, linear[other]], WEIGHTS[along].prod(0) * shares[other]


@cache
def scattered(size: int) -> tuple[Array, Array]:
    """Sobol points, each followed by its opposite, and stretched so that their covariance is exact; and weights."""
    count = next(count for most, count in SCATTERED.items() if size <= most)
    half = scipy.stats.qmc.MultivariateNormalQMC(np.zeros(size), rng=0).random(count // 2)
    values, vectors = np.linalg.eigh(half.T @ half / len(half))
    half = half @ (vectors / np.sqrt(values) @ vectors.T)
    return np.stack([half, -half], 1).reshape(count, size), np.full(count, 1 / count)


def in_blocks(values: Array) -> Array:
    """Values (point, ...) at the scattered points, as (block, point, ...)."""
    return values.reshape(BLOCKS, len(values) // BLOCKS, *values.shape[1:])


def root_of(covariance: Array, curved: int) -> Array:
    """R with RRᵀ = covariance. A step along a linear axis moves no curved coordinate, and none of those comes first."""
    root = jnp.linalg.cholesky(covariance)
    if curved < 2:
        return root
    turn = solve_triangular(root[:curved, :curved], _symmetric_root(covariance[:curved, :curved]), lower=True)
    return jnp.concatenate([root[:, :curved] @ turn, root[:, curved:]], 1)


@jax.custom_jvp
def _symmetric_root(matrix: Array) -> Array:
    values, vectors = jnp.linalg.eigh(matrix)
    return vectors * jnp.sqrt(values) @ vectors.T


@_symmetric_root.defjvp
def _its_derivative(matrix: tuple[Array], change: tuple[Array]) -> tuple[Array, Array]:
    """Written out, because that of `eigh` is infinite where two cues have the same variance."""
    values, vectors = jnp.linalg.eigh(*matrix)
    roots = jnp.sqrt(values)
    turned = vectors.T @ change[0] @ vectors / (roots + roots[:, None])
    return vectors * roots @ vectors.T, vectors @ turned @ vectors.T
