"""R-hat, effective sample sizes and Monte Carlo error, for thousands of series at once.

These are ArviZ's estimators (Vehtari, Gelman, Simpson, Carpenter & Bürkner, 2021), and a test checks the numbers
against ArviZ's. ArviZ takes one series at a time, and sorts it several times. Here a block is sorted once.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.special import ndtri

from cuewise.generative.trials import Array

MAX_RHAT = 1.01  # for any sampler to be trusted
MIN_ESS = 400  # in the bulk, and in the tails
TAILS = (0.05, 0.95)
BLOCK = 2**16  # numbers that are worked on at a time, so that they stay in the processor's cache
FIRST_LAGS = 12  # autocorrelations, which are enough for a chain that mixes well
DIRECT_LAGS = 64  # beyond which a Fourier transform is quicker


class Mixing(NamedTuple):
    """How well some chains have mixed. All three are NaN for a constant."""

    rhat: Array  # rank-normalised and folded
    ess: Array  # in the bulk
    tail_ess: Array


def mixing(draws: Array) -> Mixing:
    """The diagnostics (...) of draws (..., chain, draw)."""
    return Mixing(*_each_series(_mixing, draws, constant=[np.nan] * 3, broken=[np.inf, 0, 0]))


def mcse(draws: Array) -> Array:
    """The Monte Carlo standard error (...) of the mean of draws (..., chain, draw)."""
    return _each_series(_mcse, draws, constant=[0], broken=[np.nan])[0]


def blocks(rows: Array, size: int) -> list[Array]:
    """The rows, of `size` numbers each, in as many parts as keep each part within BLOCK."""
    step = max(1, BLOCK // size)
    return [rows[start : start + step] for start in range(0, len(rows), step)]


def _each_series(diagnose: Callable[[Array], list[Array]], draws: Array, constant: list, broken: list) -> Array:
    """`diagnose` for the series that vary, with stated values for the `constant` ones and those that are not finite."""
    series = np.asarray(draws, float).reshape(-1, *draws.shape[-2:])
    lowest = series.min((1, 2))
    highest = series.max((1, 2))
    finite = np.isfinite(lowest) & np.isfinite(highest)
    table = np.where(finite[:, None], constant, broken).astype(float)
    with np.errstate(divide="ignore", invalid="ignore"):
        varying = np.flatnonzero(finite & (highest - lowest > 1e-13 * abs(highest)))
        for rows in blocks(varying, draws.shape[-2] * draws.shape[-1]):
            table[rows] = np.transpose(diagnose(series[rows]))
    return table.T.reshape(len(constant), *draws.shape[:-2])


def _mcse(series: Array) -> list[Array]:
    scale = np.ptp(series, (1, 2))  # or the squares of a tiny or a huge series would leave the range of a float
    scaled = series / scale[:, None, None]
    return [scale * scaled.std((1, 2), ddof=1) / np.sqrt(_ess(_halves(scaled)))]


def _mixing(series: Array) -> list[Array]:
    if _are_indicators(series[..., :1]) and _are_indicators(series):
        return _mixing_of_indicators(series)
    halves = _halves(series)
    flat = halves.reshape(len(halves), -1)
    order = _flat_order(flat, "quicksort")
    ordered = flat.take(order)
    bulk = _normal_scores(ordered, order).reshape(halves.shape)

    # Distances from the median fall and then rise, and a stable sort merely merges those two runs.
    distances = abs(ordered - sorted_quantile(ordered, 0.5)[:, None])
    merged = _flat_order(distances, "stable")
    folded = _normal_scores(distances.take(merged), order.take(merged)).reshape(halves.shape)

    every_draw = ordered if halves.size == series.size else np.sort(series.reshape(len(series), -1))
    tails = [_ess(1.0 * (halves <= sorted_quantile(every_draw, each)[:, None, None])) for each in TAILS]
    return [np.fmax(_rhat(bulk), _rhat(folded)), _ess(bulk), np.minimum(*tails)]


def _are_indicators(series: Array) -> bool:
    return bool(((series == 0) | (series == 1)).all())


def _mixing_of_indicators(series: Array) -> list[Array]:
    """The same without sorting: with two values, ranks, distances and tails each rescale a series or are constant."""
    halves = _halves(series)
    ess = _ess(halves)
    size = series[0].size
    zeros = size - series.sum((1, 2))
    tails = [np.where(zeros > each * (size - 1), ess, halves[0].size) for each in TAILS]
    return [_rhat(halves), ess, np.minimum(*tails)]


def sorted_quantile(ordered: Array, probability: float) -> Array:
    """A quantile, by linear interpolation, of values that are sorted along their last axis."""
    below, share = divmod(probability * (ordered.shape[-1] - 1), 1)
    low = ordered[..., int(below)]
    high = ordered[..., int(below) + (share > 0)]
    return (low + high) / 2 if share == 0.5 else low + share * (high - low)


def _halves(series: Array) -> Array:
    """Each chain as two, without the middle draw of an odd number."""
    half, odd = divmod(series.shape[2], 2)
    return (np.delete(series, half, 2) if odd else series).reshape(len(series), -1, half)


def _flat_order(rows: Array, kind: str) -> Array:
    """What sorts each row, as indices into the flattened array."""
    order = rows.argsort(kind=kind)
    order += rows.shape[1] * np.arange(len(rows))[:, None]
    return order


def _normal_scores(ordered: Array, order: Array) -> Array:
    """The normal score of each sorted value's rank, put back where `order` took it from. Ties share their mean rank."""
    size = ordered.shape[1]
    table = _score_table(size)
    scores = np.empty(ordered.size)
    scores[order] = table[::2]
    rows, places = np.divmod(np.flatnonzero(ordered[:, 1:] == ordered[:, :-1]), size - 1)
    if len(rows):
        tied = rows * size + places  # each equals the value after it
        starts = np.r_[True, np.diff(tied) > 1]
        first = places[starts]
        last = places[np.r_[starts[1:], True]] + 1
        scores[order.take(tied)] = scores[order.take(tied + 1)] = table[first + last][starts.cumsum() - 1]
    return scores


@lru_cache(maxsize=8)
def _score_table(size: int) -> Array:
    """The normal score of each rank 1, 1.5, 2, ..., `size`."""
    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))


def _variances(chains: Array) -> tuple[Array, Array, Array]:
    """The draws about their chain's mean; the variance within chains; and the estimate of the whole variance."""
    length = chains.shape[2]
    means = chains.mean(2)
    centred = chains - means[..., None]
    mean_square = np.vecdot(centred, centred).mean(1) / length
    return centred, mean_square * length / (length - 1), mean_square + means.var(1, ddof=1)


def _rhat(chains: Array) -> Array:
    _, within, whole = _variances(chains)
    return np.sqrt(whole / within)


def _ess(chains: Array, lags: int = FIRST_LAGS) -> Array:
    """By Geyer's initial monotone sequence: sum pairs of autocorrelations for as long as they are positive."""
    _, count, length = chains.shape
    most_lags = max(2, length - 1 - (length - 1) % 2)
    lags = min(lags, most_lags)
    centred, within, whole = _variances(chains)
    correlations = 1 - (within[:, None] - _autocovariances(centred, lags)) / whole[:, None]
    correlations[:, 0] = 1

    pairs = correlations[:, ::2] + correlations[:, 1::2]
    positive = np.logical_and.accumulate(pairs > 0, 1)
    used = np.minimum(positive.sum(1), pairs.shape[1] - 1)
    summed = np.where(np.arange(pairs.shape[1]) < used[:, None], np.minimum.accumulate(pairs, 1), 0).sum(1)
    rows = np.arange(len(chains))
    following = correlations[rows, 2 * used]
    following = np.where((following > 0) | (pairs[rows, used] >= 0), following, 0)
    time = np.maximum(2 * summed - 1 + following, 1 / np.log10(count * length))
    ess = count * length / np.where(whole > 0, time, 1)

    if (unfinished := positive[:, -1]).any() and lags < most_lags:
        ess[unfinished] = _ess(chains[unfinished], DIRECT_LAGS if lags < DIRECT_LAGS else most_lags)
    return ess


def _autocovariances(centred: Array, lags: int) -> Array:
    """The chains' mean autocovariances (series, lag): directly for a few lags, and otherwise by Fourier transform."""
    length = centred.shape[2]
    if lags <= DIRECT_LAGS:
        products = [np.vecdot(centred[..., lag:], centred[..., : length - lag]) for lag in range(lags)]
        return np.stack(products, -1).mean(1) / length
    padded = fft.next_fast_len(2 * length, real=True)
    power = (abs(fft.rfft(centred, padded)) ** 2).mean(1)
    return fft.irfft(power, padded)[:, :lags] / length
