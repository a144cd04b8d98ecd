"""The shared-variance posterior by quadrature: the weights integrated out, and a grid over each log λ.

Given the weights, each λ is gamma with a known shape. So the posterior of log λ is a mixture of curves of one
known width, which fixes the spacing that the trapezoid rule needs. The grid spans every
weight that the data could call for, and is widened until its edge is empty.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import jax
import numpy as np
from scipy.special import gammainccinv, gammaincinv, loggamma, softmax

from cuewise.generative.errors import InputError, argument
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.model import CHAINS, Draws, Model, Posterior, Sampler
from cuewise.inference.shared_variance.posterior import assumptions
from cuewise.inference.shared_variance.posterior.cue_groups import (
    Group,
    Solved,
    attention_moments,
    groups_at,
    posteriors,
)
from cuewise.inference.shared_variance.posterior.marginal_likelihood import condition

ERROR = 1e-6  # the probability left beyond each edge, and the error of the spacing
MAX_CUES = 4
MAX_POINTS = 2e7
CHUNK = 4096


def _axis(shape: float, low_rate: float, high_rate: float) -> Array:
    """A grid of log λ that integrates Gamma(shape, rate) for any rate between these."""
    spacings = 0.95 ** np.arange(200)
    aliasing = np.exp(loggamma(shape + 2j * np.pi / spacings).real - loggamma(shape))
    spacing = spacings[np.argmax(aliasing < ERROR)]
    high = np.log(gammainccinv(shape, ERROR) / low_rate)
    low = np.log(gammaincinv(shape, ERROR) / high_rate)
    return np.arange(high, low - spacing, -spacing)


def _axes(parameters: Values, group: Group, high_rate: float) -> list[Array]:
    shapes = parameters["precision_shape"] + group.met.sum(1) / 2
    axes = [_axis(shape, parameters["precision_rate"], high_rate) for shape in shapes]
    if len(axes) > MAX_CUES or np.prod([len(axis) for axis in axes], dtype=float) > MAX_POINTS:
        raise InputError(
            f"quadrature takes groups of up to {MAX_CUES} connected cues and grids of up to {MAX_POINTS:,.0f} "
            f"points; a group of {len(axes)} cues here needs more. Use {argument('sampler', 'mcmc')}"
        )
    return axes


@jax.jit
def _at_points(shape: Array, rate: Array, xy: Array, xx: Array, log_precision: Array) -> tuple[Array, ...]:
    precision = jax.numpy.exp(log_precision)
    weights, evidence = condition(xy[..., None], xx[..., None], precision)
    return evidence + (shape * log_precision - rate * precision).sum(0), weights.mean, weights.variance


def _integrate(parameters: Values, group: Group, axes: list[Array]) -> tuple[Array, list[Array]]:
    """Each grid point's probability, and the posterior averages of E[w], E[w²], τ² and τ⁴."""
    grid = tuple(map(len, axes))
    log_density = np.empty(grid).ravel()
    totals = [0.0] * 4
    peak = -np.inf
    for start in range(0, len(log_density), CHUNK):
        count = min(CHUNK, len(log_density) - start)
        points = _points(axes, (start + np.arange(CHUNK)) % len(log_density))
        at_points = _at_points(parameters["precision_shape"], parameters["precision_rate"], group.xy, group.xx, points)
        here, mean, variance = (np.asarray(part)[..., :count] for part in at_points)
        log_density[start : start + count] = here = np.where(np.isnan(here), -np.inf, here)
        last = peak
        peak = max(peak, here.max())
        if here.max() > peak - 40:
            used = here > peak - 40
            mean = mean[..., used]
            variance = variance[..., used]
            mass = np.exp(here[used] - peak)
            terms = mean, mean**2 + variance, *attention_moments(parameters, group.met, mean, variance)
            totals = [total * np.exp(last - peak) + term @ mass for total, term in zip(totals, terms, strict=True)]
    mass = np.exp(log_density - peak).sum()
    return softmax(log_density).reshape(grid), [total / mass for total in totals]


def _points(axes: list[Array], flat: Array) -> Array:
    places = np.unravel_index(flat, tuple(map(len, axes)))
    return np.stack([axis[place] for axis, place in zip(axes, places, strict=True)])


def _solve(parameters: Values, draws: int, rng: np.random.Generator, group: Group) -> Solved:
    high_rate = group.largest_rate(parameters)
    while True:
        axes = _axes(parameters, group, high_rate)
        mass, (mean, square, first, second) = _integrate(parameters, group, axes)
        if max(mass.take(-1, axis).sum() for axis in range(mass.ndim)) < 10 * ERROR:
            break
        high_rate *= 10
    weight_variance = np.where(group.met, square - mean**2, first[:, None])

    # Draws, for plots and posterior.nc: a grid point, the weights given it, and then τ² given the weights.
    precision = np.exp(_points(axes, rng.choice(mass.size, (CHAINS, draws), p=mass.ravel())))
    weight = _draw_weights(group, precision, rng)
    rate = parameters["precision_rate"] + (group.met[..., None, None] * weight**2).sum(1) / 2
    shape = parameters["precision_shape"] + group.met.sum(1) / 2
    attention = rate / rng.standard_gamma(shape[:, None, None], rate.shape)
    weight = np.where(group.met[..., None, None], weight, weight * np.sqrt(precision * attention)[:, None])
    return Solved(
        Draws(weight, mean[..., None, None], weight_variance), Draws(attention, first[:, None, None], second - first**2)
    )


def _draw_weights(group: Group, precision: Array, rng: np.random.Generator) -> Array:
    """Weights (cue, outcome, chain, draw) given precisions (cue, chain, draw)."""
    diagonal = np.moveaxis(precision, 0, -1)[:, :, None, :, None] * np.eye(len(precision))
    factor = np.linalg.cholesky(np.moveaxis(group.xx, -1, 0) + diagonal)
    whitened = np.linalg.solve(factor, group.xy.T[..., None])
    weight = np.linalg.solve(factor.mT, whitened + rng.standard_normal(whitened.shape))
    return weight[..., 0].transpose(3, 2, 0, 1)


def _sample(
    model: Model, parameters: Values, trials: Trials, at: Sequence[int], draws: int, rng: np.random.Generator
) -> Iterator[Posterior]:
    solve = partial(_solve, parameters, draws, rng)
    return posteriors(parameters, trials, at, partial(map, solve))


def _check(parameters: Values, trials: Trials) -> None:
    for group in next(groups_at(trials, parameters["noise_variance"], [trials.sizes.trials - 1])):
        _axes(parameters, group, group.largest_rate(parameters))


QUADRATURE = Sampler("exact", "quadrature", _sample, _check, assumes=assumptions.shared_variance, ignores_order=True)
