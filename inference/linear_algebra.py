"""Solving many tiny linear systems at once."""

import jax
import jax.numpy as jnp

from cuewise.generative.trials import Array


def solve(matrix: Array, vector: Array) -> tuple[Array, Array]:
    """matrix⁻¹·vector and matrix⁻¹, for positive definite matrices (..., n, n) and vectors (..., n).

    This is Gauss–Jordan elimination. Under `vmap` it is several times faster than `jnp.linalg.inv`, which calls
    LAPACK for each matrix.
    """
    size = matrix.shape[-1]

    def eliminate(pivot: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        vector, matrix = state
        here = jnp.arange(size) == pivot
        column = jnp.where(here, -1, matrix[..., pivot, :])
        scaled = column / matrix[..., pivot, pivot, None]
        return (
            jnp.where(here, 0, vector) - scaled * vector[..., pivot, None],
            jnp.where(here | here[:, None], 0, matrix) - scaled[..., None] * column[..., None, :],
        )

    solution, negated_inverse = jax.lax.fori_loop(0, size, eliminate, (1.0 * vector, 1.0 * matrix))
    return solution, -negated_inverse
