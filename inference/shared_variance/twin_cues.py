"""The variational belief about each cue's variance τ²: its moments, and its one instability.

Two cues that have always appeared together are twins. In exact arithmetic they keep equal beliefs. But with a
sceptical prior or large outcomes the equal split is unstable, and rounding error would pick a winner, so that
renaming the cues would change the result. Averaging over twins after each update removes only that error.
"""

import jax.numpy as jnp

from cuewise.generative.trials import Array
from cuewise.inference.learner import Belief


def inverse_gamma(shape: Array, rate: Array) -> Belief:
    """The mean and standard deviation of τ² ~ InverseGamma(shape, rate), where they exist."""
    mean = jnp.where(shape > 1, rate / (shape - 1), jnp.nan)
    return Belief(mean, jnp.where(shape > 2, mean / jnp.sqrt(shape - 2), jnp.nan))


def twins(xx: Array) -> Array:
    """The matrix (cue, cue) that averages over twins, from the statistics T1 (outcome, cue, cue)."""
    total = abs(xx.sum(0))
    own = jnp.diagonal(total)
    same = (total == own[:, None]) & (total == own) & (total > 0) | jnp.eye(len(own), dtype=bool)
    return same / same.sum(1, keepdims=True).astype(float)


def tied(rate: Array) -> Array:
    """`rate` (cue,), with values that differ only by rounding made equal, as for cues with mirrored histories."""
    same = abs(rate[:, None] - rate) <= 1e-11 * rate
    return jnp.where(same, rate, jnp.inf).min(1)


def unstable(rule: str, xx: Array, mean: Array, variance: Array, shape: Array, rate: Array) -> Array:
    """Whether the next update would widen a small difference between twins, rather than shrink it."""
    precision = shape / rate
    # The derivative of an update along that difference is Σ_j (E[w]² + spread) / b.
    spread = variance - (variance > 0) / (2 * precision) if rule == "marginal" else precision * variance**2 / 2
    return jnp.any((jnp.diagonal(twins(xx)) < 1) & ((mean**2 + spread).sum(0) > rate))
