"""From one quantity's draws to its posterior mean, standard deviation and diagnostics, trial after trial."""

from math import prod
from typing import NamedTuple

import numpy as np

from cuewise.generative.trials import Array
from cuewise.inference.model import CHAINS, Draws
from cuewise.inference.quantities import Quantity
from cuewise.inference.reference import diagnostics
from cuewise.inference.threads import on_all_cores

BAND = (0.05, 0.95)
BAND_DRAWS = 500  # about how many of a chain's draws the band is taken from


class Estimate(NamedTuple):
    """One quantity's posterior at one trial. NaN marks what does not exist or does not apply."""

    mean: Array
    sd: Array
    low: Array
    high: Array
    mcse: Array
    rhat: Array
    ess: Array
    tail_ess: Array
    identified: Array


class _Statistics(NamedTuple):
    """What follows from the draws alone, for each series."""

    mean: Array
    variance_of_means: Array
    variance_of_values: Array
    low: Array
    high: Array
    mcse: Array
    rhat: Array
    ess: Array
    tail_ess: Array


class Estimator:
    """Estimates one quantity. A trial often leaves most of its series as they were, and only the rest are redone."""

    def __init__(self, quantity: Quantity) -> None:
        self._is_positive = quantity.kind == "positive"
        self._last: list[Array] = []  # the last trial's values, and its means if it had any
        self._table = np.zeros(0)

    def estimate(self, draws: Draws, order: Array, identified: Array) -> Estimate:
        """The estimate from `draws`. `order` and `identified` are what `Model.moments` and `Model.identified` give."""
        shape = draws.values.shape[:-2]
        sample = _Statistics(*self._statistics(draws).reshape(len(_Statistics._fields), *shape))
        variance = sample.variance_of_means + draws.variance if np.any(draws.variance) else sample.variance_of_values
        return Estimate(
            mean=np.where(order > 1, sample.mean, np.nan),
            sd=np.where(order > 2, np.sqrt(np.maximum(variance, 0)), np.nan),
            low=sample.low,
            high=sample.high,
            mcse=np.where(order > 2, sample.mcse, np.nan),
            rhat=sample.rhat,
            ess=sample.ess,
            tail_ess=sample.tail_ess,
            identified=np.broadcast_to(identified, shape),
        )

    def _statistics(self, draws: Draws) -> Array:
        """A table (statistic, series)."""
        series = [each.reshape(-1, *each.shape[-2:]) for each in (draws.values, draws.mean) if each is not None]
        if [each.shape for each in series] != [each.shape for each in self._last]:
            self._last = [np.full(each.shape, np.nan) for each in series]
            self._table = np.empty((len(_Statistics._fields), len(series[0])))
        changed = np.any([(new != last).any((1, 2)) for new, last in zip(series, self._last, strict=True)], 0)

        def redo(rows: Array) -> None:
            block = [each[rows].astype(float, copy=False) for each in series]
            self._table[:, rows] = self._compute(block[0], block[-1])
            for last, new in zip(self._last, block, strict=True):
                last[rows] = new

        # A block at a time stays in the processor's cache, from the first statistic to the last.
        on_all_cores(redo, diagnostics.blocks(np.flatnonzero(changed), prod(draws.values.shape[-2:])))
        return self._table.copy()

    def _compute(self, values: Array, means: Array) -> _Statistics:
        ordered = np.sort(values[..., :: max(1, values.shape[-1] // BAND_DRAWS)].reshape(len(values), -1))
        low, high = (diagnostics.sorted_quantile(ordered, each) for each in BAND)
        mixing = diagnostics.Mixing(*np.full((3, len(values)), np.nan))
        if means.shape[1] == CHAINS:  # an exact method has nothing to diagnose
            mixing = diagnostics.mixing(np.log(values) if self._is_positive else values)
        return _Statistics(
            means.mean((1, 2)), means.var((1, 2)), values.var((1, 2)), low, high, diagnostics.mcse(means), *mixing
        )
