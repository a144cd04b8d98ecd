"""Shared variance with the weights integrated out, for many small problems at once.

Given the precisions λ = τ⁻², each outcome's weights are normal with precision P_j = diag(λ) + T1_j, and

    ℓ(λ) = ½ Σ_j [Σ_i log λ_i − log det P_j + T0_jᵀ P_j⁻¹ T0_j]

is the log marginal likelihood. The problems lie along the last axis, and every operation is a rank-one update across
all of them. That vectorises well, where a LAPACK call on each tiny matrix does not.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from cuewise.generative.trials import Array


class Weights(NamedTuple):
    mean: Array  # (cue, outcome, problem)
    covariance: Array  # (cue, cue, outcome, problem)

    @property
    def variance(self) -> Array:
        return jnp.stack([self.covariance[cue, cue] for cue in range(len(self.mean))])

    def rank_one_update(self, cue: Array, inverse_variance: Array, target: Array) -> "Weights":
        """The belief after observing a cue's weights as `target`, with 1 / (their variance + the observation's)."""
        column = self.covariance[cue]
        mean = self.mean + column * (inverse_variance * (target - self.mean[cue]))
        return Weights(mean, self.covariance - column[:, None] * (column * inverse_variance))

    def draw(self, normal: Array) -> Array:
        """Weights from this belief, each cue's given the earlier ones, with standard normal numbers like the mean."""

        def fix(cue: Array, given: Weights) -> Weights:
            variance = given.covariance[cue, cue]
            return given.rank_one_update(cue, 1 / variance, given.mean[cue] + jnp.sqrt(abs(variance)) * normal[cue])

        return jax.lax.fori_loop(0, len(self.mean), fix, self).mean


def condition(xy: Array, xx: Array, precision: Array) -> tuple[Weights, Array]:
    """The weights' posterior and ℓ (problem,), by Gauss–Jordan elimination.

    `xy` is T0 (cue, outcome, problem), `xx` is T1 (cue, cue, outcome, problem), and `precision` is λ (cue, problem).
    """
    count = len(precision)

    def eliminate(cue: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        mean, matrix, evidence = state
        inverse = 1 / (matrix[cue, cue] + precision[cue])
        evidence += (mean[cue] ** 2 * inverse).sum(0) + log_product(precision[cue] * inverse)
        here = (jnp.arange(count) == cue)[:, None, None]
        column = jnp.where(here, -1, matrix[cue])
        mean = jnp.where(here, 0, mean) - column * (mean[cue] * inverse)
        return (mean, jnp.where(here | here[:, None], 0, matrix) - column[:, None] * (column * inverse), evidence)

    zeros = jnp.zeros(precision.shape[1:])  # the statistics may be given once for all the problems
    mean, matrix, evidence = jax.lax.fori_loop(0, count, eliminate, (xy + zeros, xx + zeros, zeros))
    return Weights(mean, -matrix), evidence / 2


def log_product(factors: Array) -> Array:
    """Σ log over the first axis. Logarithms are the slow part, so one is taken for every eight factors."""
    return sum(jnp.log(factors[start : start + 8].prod(0)) for start in range(0, len(factors), 8))
