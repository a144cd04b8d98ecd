"""The posterior mean of a few cues' weights under shared variance, on a grid of one size.

Given the precisions λ = τ⁻², the weights are normal. So their mean is an average over λ, which is taken on a grid of
log λ, one cue inside another. `quadrature.py` does that on a grid of any size, as a reference. This grid has
one size, so that it can be compiled, batched and differentiated, which is what fitting needs.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp

from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Array
from cuewise.inference.linear_algebra import solve

GRID_POINTS = Parameter("grid_points", 16, "points along each cue's log precision", "[8, 64]", static=True)
FALL = 8  # in the log density of log λ, at which the grid ends
COARSE = 2.0  # the widest spacing that is trusted, in standard deviations of log λ given the weights


class GridPoints(NamedTuple):
    """The grid along any one cue."""

    ridge: Array  # (point,) σ²λ
    log_prior: Array  # (point,) the density of log λ


def posterior_mean(parameters: Values, xy: Array, xx: Array) -> tuple[Array, Array]:
    """E[w] (outcome, cue), given Σxy (outcome, cue) and Σxxᵀ (outcome, cue, cue); and whether the grid is coarse."""
    noise = parameters["noise_variance"]
    log_precision, coarse = _grid(parameters, xy, xx)
    # The integral does not depend on where the points lie, so a derivative may leave them where they are.
    ridge = jax.lax.stop_gradient(noise * jnp.exp(log_precision))
    log_prior = parameters["precision_shape"] * jnp.log(ridge) - parameters["precision_rate"] * ridge / noise
    mean, _ = _average(xy.T[..., None], xx.T[..., None], GridPoints(ridge, log_prior), noise)
    return mean[..., 0].T, coarse


def _grid(parameters: Values, xy: Array, xx: Array) -> tuple[Array, Array]:
    """Evenly spaced values of log λ, and whether they lie too far apart.

    Given its weights, a cue's λ is Gamma(α + outcomes / 2, β + Σ w² / 2). The grid spans that for weights from zero
    to the largest that the data could call for, and it spans the prior.
    """
    information = jnp.diagonal(xx, axis1=1, axis2=2)
    alone = xy / jnp.where(information > 0, information, 1)
    together, _ = solve(xx + 1e-6 * information.max(initial=1e-100) * jnp.eye(xx.shape[-1]), xy)
    squares = jnp.maximum(alone**2, together**2).max(1).sum()

    prior_shape = parameters["precision_shape"]
    rate = parameters["precision_rate"]
    shape = prior_shape + (information > 0).sum(0).max() / 2
    low = jnp.minimum(_ends(prior_shape, rate)[0], _ends(shape, rate + squares / 2)[0])
    high = _ends(shape, rate)[1]
    points = jnp.linspace(low, high, parameters["grid_points"])
    return points, (points[1] - points[0]) * jnp.sqrt(shape) > COARSE


def _ends(shape: Array, rate: Array) -> tuple[Array, Array]:
    """About where the density of log λ has fallen by FALL on each side, for λ ~ Gamma(shape, rate)."""
    peak = jnp.log(shape / rate)
    reach = jnp.sqrt(2 * FALL / shape)  # were it normal; the other terms allow for its skew
    return peak - reach - reach**2 / 4, peak + jnp.log1p(reach + reach**2 / 3)


def _eliminate(xy: Array, xx: Array, at: GridPoints, noise: Array) -> tuple[Array, Array, Array]:
    """For one cue with statistics (outcome, ...): its weights, and its point's mass as an exponent and a factor.

    Python's `sum` and `prod` write the few outcomes out, which compiles to far quicker code than an array's do.
    """
    inverse = 1 / (xx + at.ridge)
    weight = xy * inverse
    return weight, at.log_prior + sum(xy * weight) / (2 * noise), jnp.sqrt(math.prod(at.ridge * inverse))


def _average(xy: Array, xx: Array, points: GridPoints, noise: Array) -> tuple[Array, Array]:
    """The weights' mean (cue, outcome, problem) over the grid, and the log evidence (problem,), for many problems.

    `xy` is (cue, outcome, problem), and `xx` is (cue, cue, outcome, problem). This is Gaussian elimination: removing
    the first cue, at each of its points, leaves a problem of the same kind in the other cues.
    """
    if len(xy) == 1:
        return _average_last(xy[0], xx[0, 0], points, noise)
    xy = xy[..., None, :]  # an axis for the points
    xx = xx[..., None, :]
    at = GridPoints(points.ridge[:, None], points.log_prior[:, None])
    alone, exponent, factor = _eliminate(xy[0], xx[0, 0], at, noise)

    link = xx[0, 1:]
    slope = link / (xx[0, 0] + at.ridge)
    xy_left = jax.lax.collapse(xy[1:] - link * alone, -2)  # each point of each problem is a new problem
    xx_left = jax.lax.collapse(xx[1:, 1:] - link * slope[:, None], -2)
    others, evidence = _average(xy_left, xx_left, points, noise)
    others = others.reshape(slope.shape)
    mean = jnp.concatenate([(alone - sum(slope * others))[None], others])

    exponent += evidence.reshape(exponent.shape)
    peak = jax.lax.stop_gradient(exponent.max(0))
    mass = jnp.exp(exponent - peak) * factor
    return (mean * mass).sum(2) / mass.sum(0), peak + jnp.log(mass.sum(0))


def _average_last(xy: Array, xx: Array, points: GridPoints, noise: Array) -> tuple[Array, Array]:
    """The same for a single cue. Nearly all the work is here, so it goes point by point and stays in the cache."""

    def highest(peak: Array, at: GridPoints) -> tuple[Array, None]:
        return jnp.maximum(peak, _eliminate(xy, xx, at, noise)[1]), None

    def add(sums: tuple[Array, Array], at: GridPoints) -> tuple[tuple[Array, Array], None]:
        weight, exponent, factor = _eliminate(xy, xx, at, noise)
        mass = jnp.exp(exponent - peak) * factor
        return (sums[0] + mass, sums[1] + mass * weight), None

    peak = jax.lax.stop_gradient(jax.lax.scan(highest, jnp.full(xy.shape[1:], -jnp.inf), points)[0])
    (total, weighted), _ = jax.lax.scan(add, (jnp.zeros_like(peak), jnp.zeros_like(xy)), points)
    return (weighted / total)[None], peak + jnp.log(total)
