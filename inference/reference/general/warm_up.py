"""Warming the walkers up until they have stopped drifting.

R-hat cannot see a drift that all the walkers share, since a chain is many walkers end to end. But there are enough of
them to compare the population with itself at two times. Warm-up runs in windows that double in length, until there
are two in a row over which the population has not shifted, and each walker has forgotten where it was. Looking for a
shift would not do alone: over a short window, a slow drift is too small to see.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np
import scipy  # which loads scipy.stats only when it is used

from cuewise.generative.trials import Array
from cuewise.inference.declared.marginal import means_of
from cuewise.inference.reference.general.walk import Walk

MAX_MEMORY = 0.3  # a walker's correlation with itself across a window
FALSE_ALARMS = 0.02  # how often a population that has stopped seems to shift, which costs one more window
PATIENCE = 256  # sweeps, after which warm-up gives up; a longer run gets more


class WarmUp(NamedTuple):
    settled: bool
    spacing: int  # sweeps between those that are worth keeping


class _Snapshot(NamedTuple):
    results: Array  # (walker, statistic) the log density, the prediction and the quantities
    positions: Array


def warm_up(walk: Walk, kept: int) -> WarmUp:
    """Adapt and sweep until the walkers have settled, and for at least half as many sweeps as are to be `kept`."""
    longest = PATIENCE + 2 * kept
    length = 2
    spent = 0
    passed = 0  # windows in a row
    while passed < 2:
        if spent + length > longest:
            return WarmUp(settled=False, spacing=1)
        before = _watch(walk)
        _window(walk, length)
        spent += length
        passed = passed + 1 if _has_settled(before, _watch(walk)) else 0
        if not passed and spent > length:  # the first window is expected to fail
            length *= 2
    if spent < kept / 2:
        _window(walk, kept // 2 - spent)
    return WarmUp(settled=True, spacing=max(1, min(length // 4, longest // kept)))


def _window(walk: Walk, length: int) -> None:
    """Look for new modes, fit the moves, and sweep."""
    walk.survey()
    walk.adapt()
    for _ in range(length):
        walk.sweep(tuning=True)


def trend(records: Array) -> float:
    """The largest shift in either population between the halves of the records (sweep, walker, ...).

    It is in standard errors. Each walker is compared with itself, so its autocorrelation does not matter.
    """
    half = len(records) // 2
    if not half:
        return 0.0
    changes = records[-half:].mean(0) - records[:half].mean(0)
    return max(_shift(each) for each in np.split(changes, 2))


def _shift(changes: Array) -> float:
    """The largest t statistic of some changes (walker, ...)."""
    return float(np.max(abs(changes.mean(0)) / (changes.std(0) + 1e-12)) * sqrt(len(changes)))


def _watch(walk: Walk) -> _Snapshot:
    # A fresh draw of what is integrated out would hide a walker's memory, so its mean is watched.
    parts = [walk.density.log(walk.positions), *means_of(walk.density.records(walk.positions, walk.rng)).values()]
    return _Snapshot(np.nan_to_num(np.column_stack([each.reshape(len(each), -1) for each in parts])), walk.positions)


def _has_settled(before: _Snapshot, after: _Snapshot) -> bool:
    """A walker need not forget its position, since modes that mirror each other give the same results."""
    results = _scores(np.stack([before.results, after.results]))
    everything = np.concatenate([results, _scores(np.stack([before.positions, after.positions]))], -1)
    memory = results.prod(0).mean(0).max(initial=0)
    return memory < MAX_MEMORY and trend(everything) < scipy.stats.norm.isf(FALSE_ALARMS / everything.shape[-1] / 4)


def _scores(pair: Array) -> Array:
    """What varies in (2, walker, statistic), standardised: its values, where a rare mode shows, and then its ranks."""
    values = np.concatenate(pair)
    largest = abs(values).max(0)
    varies = np.ptp(values, axis=0) > 1e-9 * largest
    both = np.c_[values[:, varies] / largest[varies], scipy.stats.rankdata(values[:, varies], axis=0)]
    return np.stack(np.split((both - both.mean(0)) / both.std(0), 2))
