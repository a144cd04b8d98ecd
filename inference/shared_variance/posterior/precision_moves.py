"""One Metropolis-within-Gibbs sweep (Tierney, 1994) on the precisions λ of the shared-variance model.

With a sceptical prior the posterior has several modes: one cue of a compound takes all the weight, or none
does. Gibbs sampling and NUTS can stay in one, with an R-hat of 1.000. So each sweep has three moves:

1. Shuffle the precisions λ among a few cues, which crosses between modes that mirror each other; or stretch a few
   by one factor, for cues that can only matter together.
2. For each cue, make an independence proposal: a λ from the prior, or from all that the data could call for.
3. Draw the weights given λ, and λ given the weights.

The first two are Metropolis–Hastings steps with the weights integrated out.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln

from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array
from cuewise.inference.shared_variance.posterior.marginal_likelihood import Weights, condition, log_product

STRETCHING = 1 / 3  # the share of first moves that stretch
LEAST = 1e-13  # of λ, as a share of its cue's T1. Anything less is lost in rounding when the two are added
FARTHEST = 1e9  # the factor by which a jump may change λ, up or down, and leave the updated covariance accurate


class Prior(NamedTuple):
    shape: Array
    rate: Array
    low: Array  # of the flat part of the proposal, on log λ
    high: Array
    log_constant: Array  # of the prior's density on log λ

    @classmethod
    def of(cls, parameters: Values, largest_rate: Array) -> "Prior":
        """The prior, with proposals down to the λ that `largest_rate`, a bound on β + ½ Σ w², would give."""
        shape = parameters["precision_shape"]
        rate = parameters["precision_rate"]
        low = jnp.log(shape / largest_rate) - 1
        high = jnp.log(shape / rate)
        return cls(shape, rate, low, high, shape * jnp.log(rate) - gammaln(shape))


class Variates(NamedTuple):
    """The random numbers of one sweep."""

    order: Array  # (cue, problem) a shuffle
    stretch: Array  # (cue, problem) what is then added to log λ; as likely as its negative
    proposal: Array  # (cue, problem) λ
    threshold: Array  # (cue + 1, problem) exponential: a move is accepted if it loses less log probability
    normal: Array  # (cue, outcome, problem)
    gamma: Array  # (cue, problem) with each cue's posterior shape


def _log_importance(prior: Prior, precision: Array) -> Array:
    """log(prior / proposal), up to a constant."""
    log = jnp.log(precision)
    density = prior.log_constant + prior.shape * log - prior.rate * precision
    flat = (log >= prior.low) & (log <= prior.high)
    return jnp.where(flat, density - jnp.log(jnp.exp(density) + 1 / (prior.high - prior.low)), 0)


def sweep(prior: Prior, xy: Array, xx: Array, met: Array, precision: Array, numbers: Variates) -> tuple[Array, tuple]:
    """The next λ, and a record: this λ, weights drawn given it, and their mean and variance.

    Args:
        prior: On λ, with the range of its proposals.
        xy: T0 (cue, outcome, problem).
        xx: T1 (cue, cue, outcome, problem).
        met: Whether each weight (cue, outcome, problem) has any data.
        precision: The present λ (cue, problem).
        numbers: All that is random in the sweep.
    """
    least = least_precision(jnp.einsum("iijl->ijl", xx))
    precision, weights = move(prior, xy, xx, least, jnp.maximum(precision, least), numbers)
    drawn = weights.draw(numbers.normal)
    return jnp.maximum(redraw(prior, met, drawn, numbers), least), (precision, drawn, weights.mean, weights.variance)


def least_precision(information: Array) -> Array:
    """The least λ (cue, problem) that is allowed, from the diagonal (cue, outcome, problem) of T1.

    A prior of small shape proposes λ of 1e-20 and less. For a cue with data, the posterior there is all but 0.
    """
    return LEAST * information.max(1)


def redraw(prior: Prior, met: Array, weights: Array, numbers: Variates) -> Array:
    """λ given the weights that have data."""
    return numbers.gamma / (prior.rate + (met * weights**2).sum(1) / 2)


def move(
    prior: Prior, xy: Array, xx: Array, least: Array, precision: Array, numbers: Variates
) -> tuple[Array, Weights]:
    """The first two moves of `sweep`: λ after them, never under `least`, and the weights' posterior given it."""
    count = len(precision)
    shuffled = jnp.take_along_axis(precision, numbers.order, 0)
    moved = shuffled * jnp.exp(numbers.stretch)
    prior_change = (prior.shape * numbers.stretch - prior.rate * (moved - shuffled)).sum(0)
    (stay, before) = condition(xy, xx, precision)
    (proposed, after) = condition(xy, xx, moved)
    # Far below any λ that the data call for, ℓ is lost in rounding. No stretch starts or ends there.
    sound = (numbers.stretch == 0) | (jnp.minimum(moved, shuffled) > jnp.exp(prior.low - 2))
    sound &= moved >= least
    accept = sound.all(0) & (before - after - prior_change < numbers.threshold[-1])
    precision, weights = jax.tree.map(partial(jnp.where, accept), (moved, proposed), (precision, stay))

    allowance = numbers.threshold[:-1] + _log_importance(prior, numbers.proposal) - _log_importance(prior, precision)
    computable = (numbers.proposal >= least) & (abs(jnp.log(numbers.proposal / precision)) < jnp.log(FARTHEST))

    def jump(cue: Array, state: tuple[Array, Weights]) -> tuple[Array, Weights]:
        accepted, weights = state
        change = numbers.proposal[cue] - precision[cue]
        shrink = 1 / (1 + change * weights.covariance[cue, cue])
        evidence_change = log_product(shrink * numbers.proposal[cue] / precision[cue])
        evidence_change -= change * (weights.mean[cue] ** 2 * shrink).sum(0)
        accept = computable[cue] & (-evidence_change / 2 < allowance[cue])
        accepted |= (jnp.arange(count) == cue)[:, None] & accept
        return accepted, weights.rank_one_update(cue, jnp.where(accept, change * shrink, 0), 0)

    accepted, weights = jax.lax.fori_loop(0, count, jump, (jnp.zeros(precision.shape, bool), weights))
    return jnp.where(accepted, numbers.proposal, precision), weights
