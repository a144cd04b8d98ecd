"""R-hat, bulk ESS and Monte Carlo error, from ArviZ, for thousands of series.

ArviZ's rank-based diagnostics spend nearly all their time ranking, three times for each series. Here each
ranking is done once and handed to ArviZ's plain estimators, which gives the same numbers several times faster.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import ndtri

from cuewise.generative.trials import Array

MAX_RHAT = 1.01  # for any sampler to be trusted
MIN_ESS = 400


class Diagnostics:
    """Diagnoses arrays (..., chain, draw). It remembers each series, since consecutive trials share many."""

    def __init__(self) -> None:
        self._known: dict[tuple[Callable, int], tuple[float, ...]] = {}

    def mixing(self, draws: Array) -> tuple[Array, Array]:
        """Rank-normalised R-hat and bulk ESS; NaN for a constant."""
        found = self._each(_mixing, draws, 2)
        return found[..., 0], found[..., 1]

    def mcse(self, draws: Array) -> Array:
        """The Monte Carlo standard error of the mean."""
        return self._each(_mcse, draws, 1)[..., 0]

    def _each(self, diagnose: Callable[[Array], tuple[float, ...]], draws: Array, count: int) -> Array:
        if len(self._known) > 100_000:
            self._known.clear()
        found = []
        for series in draws.reshape(-1, *draws.shape[-2:]):
            key = diagnose, hash(series.tobytes())
            if key not in self._known:
                self._known[key] = diagnose(series)
            found.append(self._known[key])
        return np.reshape(found, (*draws.shape[:-2], count))


def _constant(series: Array) -> bool:
    return bool(np.ptp(series) <= 1e-13 * abs(series.flat[0]))


def _mcse(series: Array) -> tuple[float]:
    if not np.isfinite(series).all():
        return (np.nan,)
    if _constant(series):
        return (0.0,)
    scale = series.std()  # ArviZ takes any series with a tiny range for a constant
    return (float(array_stats.mcse(series / scale) * scale) if scale > 0 else 0.0,)


def _mixing(series: Array) -> tuple[float, float]:
    if not np.isfinite(series).all():
        return np.inf, 0.0
    if _constant(series):
        return np.nan, np.nan
    half = series.shape[1] // 2
    series = np.concatenate([series[:, :half], series[:, -half:]], 1)
    bulk = _normal_scores(series)
    tails = _normal_scores(abs(series - np.median(series)))
    with np.errstate(divide="ignore", invalid="ignore"):
        rhat = np.fmax(*array_stats.rhat(np.stack([bulk, tails]), method="split"))
    return float(rhat), float(array_stats.ess(bulk, method="mean"))


def _normal_scores(series: Array) -> Array:
    order = np.argsort(series, axis=None)
    ordered = series.ravel()[order]
    edges = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1], True])
    scores = np.empty(series.size)
    scores[order] = np.repeat(_score_table(series.size)[edges[:-1] + edges[1:] - 1], np.diff(edges))
    return scores.reshape(series.shape)


@lru_cache(maxsize=8)
def _score_table(size: int) -> Array:
    """The normal score of each rank 1, 1.5, 2, ..., since ties take their mean rank."""
    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))
