"""The variational belief about each cue's variance τ²: its moments, and its one instability.

Two cues that have always appeared together are twins. In exact arithmetic they keep equal beliefs. But with a
sceptical prior or large outcomes the equal split is unstable, and rounding error would pick a winner, so that
renaming the cues would change the result. Averaging over twins after each update removes only that error.
"""

import jax.numpy as jnp

from cuewise.generative.trials import Array
from cuewise.inference.learner import Belief

ROUNDING = 1e-11  # relative
TWIN_ROUNDING = 1e-4  # twins make ψ1 nearly singular, so their rounding error can be far larger


def inverse_gamma(shape: Array, rate: Array) -> Belief:
    """The mean and standard deviation of τ² ~ InverseGamma(shape, rate), where they exist."""
    mean = jnp.where(shape > 1, rate / (shape - 1), jnp.nan)
    return Belief(mean, jnp.where(shape > 2, mean / jnp.sqrt(shape - 2), jnp.nan))


def twins(xx: Array) -> Array:
    """The matrix (cue, cue) that averages over twins, from the statistics T1 (outcome, cue, cue)."""
    return _averaging(_same_history(xx))


def evened(xx: Array, values: Array) -> Array:
    """`values` (cue,), averaged over cues that only rounding can have set apart.

    Those are twins whose values are close, and any cues whose values all but coincide, as with mirrored histories.
    Twins that really differ, as under a prior that favours one, are left alone.
    """
    return _averaging((_same_history(xx) & _close(values, TWIN_ROUNDING)) | _close(values, ROUNDING)) @ values


def _same_history(xx: Array) -> Array:
    total = abs(xx.sum(0))
    diagonal = jnp.diagonal(total)
    return (total == diagonal[:, None]) & (total == diagonal) & (total > 0) | jnp.eye(len(diagonal), dtype=bool)


def _close(values: Array, share: float) -> Array:
    return (abs(values[:, None] - values) <= share * abs(values)) | jnp.eye(len(values), dtype=bool)


def _averaging(same: Array) -> Array:
    return same / same.sum(1, keepdims=True).astype(float)


def unstable(rule: str, xx: Array, mean: Array, variance: Array, shape: Array, rate: Array) -> Array:
    """Whether the next update would widen a small difference between twins, rather than shrink it.

    `rule` is the option `variance`, and `xx` is T1. `mean` and `variance` (outcome, cue) are those of q(w), and `shape`
    and `rate` (cue,) those of q(τ⁻²).
    """
    precision = shape / rate
    # The derivative of an update along that difference is Σ_j (E[w]² + variance_term) / b.
    variance_term = variance - (variance > 0) / (2 * precision) if rule == "marginal" else precision * variance**2 / 2
    is_twin = (_same_history(xx) & _close(rate, TWIN_ROUNDING)).sum(1) > 1
    return jnp.any(is_twin & ((mean**2 + variance_term).sum(0) > rate))
