"""Drawing in proportion to weights, for the particle filters and the samplers.

Systematic and stratified resampling (Douc, Cappé & Moulines, 2005) lay evenly spaced points along the weights'
running total. The picks come out in order, so copies lie side by side, where diagnostics see them as autocorrelation.
"""

import jax.numpy as jnp
import numpy as np

from cuewise.generative.trials import Array


def resample(weights: Array, offset: Array, count: int | None = None) -> Array:
    """The indices of `count` picks, or of one for each weight. The weights are NumPy's or JAX's, and need not sum to 1.

    `offset`, in [0, 1), is where a point lies in its interval: one for all (systematic), or one each (stratified).
    """
    xp = weights.__array_namespace__()  # numpy or jax.numpy
    count = count or len(weights)
    totals = weights.cumsum()
    return xp.searchsorted(totals[:-1], (xp.arange(count) + offset) / count * totals[-1])


def resample_chains(weights: Array, offsets: Array = 0.5, count: int | None = None) -> Array:
    """`resample` within each chain of weights (chain, draw). The indices (chain, count) count chain after chain."""
    chains, length = weights.shape
    offsets = np.broadcast_to(offsets, chains)
    return np.array([chain * length + resample(weights[chain], offsets[chain], count) for chain in range(chains)])


def take_draws(values: Array, indices: Array) -> Array:
    """The values (..., chain, draw) at the indices that `resample_chains` gives."""
    return values.reshape(*values.shape[:-2], -1).take(indices, -1)


def effective_size(weights: Array) -> Array:
    """How many equal weights these (..., draw) are worth: (Σw)² / Σw²."""
    return weights.sum(-1) ** 2 / (weights**2).sum(-1)


def pick(weights: Array, uniform: Array) -> Array:
    """One index, from a uniform number in [0, 1)."""
    totals = jnp.cumsum(weights)
    return (totals < (1 - uniform) * totals[-1]).sum()
