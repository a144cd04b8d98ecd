"""The sweep of `precision_moves` for a group of many cues, as a random-scan block update.

A jump costs a rank-one update of the whole covariance, so a jump for every cue would be slow. Each sweep picks a few
cues at random instead. Given the others' λ, and with their weights integrated out, those few are a small group with
statistics of its own, and take a small group's moves. Their weights are drawn, then the rest given theirs, and then
all λ, as in any sweep. The rest's λ do not move before that, so one factorisation serves the whole sweep.

Matrices are on the last axes here, as LAPACK wants them, and each chain is a row.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax.linalg import cholesky
from jax.scipy.linalg import solve_triangular

from cuewise.generative.trials import Array
from cuewise.inference.shared_variance.posterior.precision_moves import Prior, Variates, least_precision, move, redraw

FEW = 8


class GroupStatistics(NamedTuple):
    """A group's statistics. Outcomes that had feedback on the same trials are of one kind, and share a covariance."""

    xy: Array  # (cue, outcome)
    xx: Array  # (kind, cue, cue)
    kind: Array  # (outcome,)

    @classmethod
    def of(cls, xy: Array, xx: Array) -> "GroupStatistics":
        """From T0 (cue, outcome) and T1 (cue, cue, outcome)."""
        distinct, kind = np.unique(xx.transpose(2, 0, 1), axis=0, return_inverse=True)
        return cls(xy, distinct, kind.ravel())

    def times(self, matrices: Array, vectors: Array) -> Array:
        """Each outcome's vector (chain, cue, outcome), multiplied by the matrix (chain, kind, row, cue) of its kind."""
        return self.of_own_kind(matrices @ vectors[:, None])

    def of_own_kind(self, by_kind: Array) -> Array:
        """From (chain, kind, row, outcome) to (chain, row, outcome)."""
        return (by_kind * (jnp.arange(len(self.xx))[:, None, None] == self.kind)).sum(1)


def sweep(
    prior: Prior, statistics: GroupStatistics, precision: Array, random: tuple[Array, Variates]
) -> tuple[Array, tuple]:
    """The next λ (cue, chain), and a record as `precision_moves.sweep` gives it.

    `random` is an order (cue, chain), whose last cues are the few; and the random numbers of a sweep that moves them.
    """
    order, numbers = random
    diagonals = jnp.diagonal(statistics.xx, axis1=1, axis2=2)[statistics.kind].T[..., None]
    least = least_precision(diagonals)
    precision = jnp.take_along_axis(jnp.maximum(precision, least), order, 0)
    rest, few = np.s_[: -len(numbers.proposal)], np.s_[-len(numbers.proposal) :]
    xx = jax.vmap(lambda cues: statistics.xx[:, cues].mT[:, cues], 1)(order)
    xy = statistics.xy[order.T]

    # The rest are integrated out. Their covariance, given the few's weights, is rootᵀ · root.
    root = _inverse_factor(xx[..., rest, rest] + precision[rest].T[:, None, None] * np.eye(len(precision[rest])))
    link = root @ xx[..., rest, few]
    whitened = statistics.of_own_kind(root @ xy[:, None, rest])
    few_xy = (xy[:, few] - statistics.times(link.mT, whitened)).transpose(1, 2, 0)
    few_xx = (xx[..., few, few] - link.mT @ link)[:, statistics.kind].transpose(2, 3, 1, 0)
    moved, weights = move(prior, few_xy, few_xx, least[order[few], 0], precision[few], numbers)
    few_drawn = weights.draw(numbers.normal[few])

    def rest_given(few_weights: Array, normal: Array) -> Array:
        unexplained = whitened - statistics.times(link, few_weights.transpose(2, 0, 1))
        return statistics.times(root.mT, unexplained + normal).transpose(1, 2, 0)

    slope = (link.mT @ root)[:, statistics.kind]  # (chain, outcome, few, rest)
    inherited = (weights.covariance.T @ slope * slope).sum(2)
    variance = ((root**2).sum(2)[:, statistics.kind] + inherited).T
    record = (
        (precision[rest], moved),
        (rest_given(few_drawn, numbers.normal[rest].transpose(2, 0, 1)), few_drawn),
        (rest_given(weights.mean, 0), weights.mean),
        (variance, weights.variance),
    )
    precision, drawn, mean, variance = (_unshuffled(jnp.concatenate(parts), order) for parts in record)
    return jnp.maximum(redraw(prior, diagonals > 0, drawn, numbers), least), (precision, drawn, mean, variance)


def _unshuffled(values: Array, order: Array) -> Array:
    """Values (cue, ..., chain) that are in each chain's `order`, back in the cues' own."""
    return jax.vmap(lambda chain, cues: chain.at[cues].set(chain, unique_indices=True), -1, -1)(values, order)


def _inverse_factor(matrices: Array) -> Array:
    """The inverses of the Cholesky factors. By halves, they need a quarter of LAPACK's slow triangular solving."""
    factor = cholesky(matrices, symmetrize_input=False)
    half = factor.shape[-1] // 2
    upper, lower = (
        solve_triangular(block, jnp.broadcast_to(jnp.eye(block.shape[-1]), block.shape), lower=True)
        for block in (factor[..., :half, :half], factor[..., half:, half:])
    )
    corner = -lower @ factor[..., half:, :half] @ upper
    return jnp.block([[upper, jnp.zeros_like(corner.mT)], [corner, lower]])
