"""The sweep of `precision_moves`, for a group of many cues.

A jump costs a rank-one update of the whole covariance, so a jump for every cue would be slow. Each sweep picks a few
cues at random instead. Given the others' λ, and with their weights integrated out, those few are a small group with
statistics of its own, and take a small group's moves. Then all weights and all λ are drawn, as in any sweep.

Matrices are on the last axes here, as LAPACK wants them, and each chain is a row.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.lax.linalg import cholesky
from jax.scipy.linalg import solve_triangular

from cuewise.generative.trials import Array
from cuewise.inference.shared_variance.samplers.precision_moves import Noise, Prior, least_precision, move, redraw

FEW = 8


class Evidence(NamedTuple):
    """A group's statistics. Outcomes that had feedback on the same trials are of one kind, and share a covariance."""

    xy: Array  # (cue, outcome)
    xx: Array  # (kind, cue, cue)
    kind: Array  # (outcome,)

    @classmethod
    def of(cls, xy: Array, xx: Array) -> "Evidence":
        """From T0 (cue, outcome) and T1 (cue, cue, outcome)."""
        distinct, kind = np.unique(xx.transpose(2, 0, 1), axis=0, return_inverse=True)
        return cls(xy, distinct, kind.ravel())

    def times(self, matrices: Array, vectors: Array) -> Array:
        """Each outcome's vector (chain, cue, outcome), multiplied by the matrix (chain, kind, row, cue) of its kind."""
        return self.own(matrices @ vectors[:, None])

    def own(self, by_kind: Array) -> Array:
        """From (chain, kind, row, outcome) to (chain, row, outcome)."""
        return (by_kind * (jnp.arange(len(self.xx))[:, None, None] == self.kind)).sum(1)


def sweep(prior: Prior, evidence: Evidence, precision: Array, noise: tuple[Array, Noise]) -> tuple[Array, tuple]:
    """The next λ (cue, chain), and a record as `precision_moves.sweep` gives it.

    The noise has an order (cue, chain), whose last cues are the few; and the random numbers of a sweep that moves them.
    """
    order, numbers = noise
    diagonals = jnp.diagonal(evidence.xx, axis1=1, axis2=2)[evidence.kind].T[..., None]
    least = least_precision(diagonals)
    precision = jnp.maximum(precision, least)

    few = order[-len(numbers.proposal) :]
    xy, xx = _of_the_few(evidence, precision, order, len(few))
    moved, _ = move(prior, xy, xx, least[few, 0], jnp.take_along_axis(precision, few, 0), numbers)
    precision = jnp.put_along_axis(precision, few, moved, 0, inplace=False)

    factor = _factor(evidence.xx, precision.T)
    root = solve_triangular(factor, jnp.broadcast_to(jnp.eye(len(precision)), factor.shape), lower=True)
    whitened = evidence.own(root @ evidence.xy)
    mean = evidence.times(root.mT, whitened).transpose(1, 2, 0)
    drawn = mean + evidence.times(root.mT, numbers.normal.transpose(2, 0, 1)).transpose(1, 2, 0)
    variance = (root**2).sum(2)[:, evidence.kind].T
    following = redraw(prior, diagonals > 0, drawn, numbers)
    return jnp.maximum(following, least), (precision, drawn, mean, variance)


def _of_the_few(evidence: Evidence, precision: Array, order: Array, count: int) -> tuple[Array, Array]:
    """T0 (cue, outcome, chain) and T1 (cue, cue, outcome, chain) of the last `count` cues, with the rest eliminated."""
    xx = evidence.xx[:, order.T[:, :, None], order.T[:, None, :]].swapaxes(0, 1)
    xy = evidence.xy[order.T]
    factor = _factor(xx, jnp.take_along_axis(precision, order, 0).T)
    whitened = evidence.own(solve_triangular(factor, jnp.repeat(xy[:, None], len(evidence.xx), 1), lower=True))
    link = factor[..., -count:, :-count]
    xy = xy[:, -count:] - evidence.times(link, whitened[:, :-count])
    xx = xx[..., -count:, -count:] - link @ link.mT
    return xy.transpose(1, 2, 0), xx[:, evidence.kind].transpose(2, 3, 1, 0)


def _factor(xx: Array, precision: Array) -> Array:
    """The Cholesky factor (chain, kind, cue, cue) of diag(λ) + T1, for λ (chain, cue)."""
    return cholesky(xx + precision[:, None, None, :] * jnp.eye(precision.shape[1]), symmetrize_input=False)
