"""Checking a learner's fast path, `Learner.tuned`, against the readable learner, each time that it is used."""

from collections.abc import Callable
from typing import Any
from weakref import WeakSet

import jax
import numpy as np

from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.learner import Learner

PROBES = 8  # sets of parameters, or runs, on which the two are compared

_SET_ASIDE: WeakSet[Learner] = WeakSet()  # once a fast path has differed, it is trusted nowhere


def checked(learner: Learner, values: Values, trials: Trials, outputs: Callable[[Learner], Any]) -> Learner:
    """The learner's fast path for these stacked trials, if it has one that gives the same `outputs`; or else itself."""
    fast = None if was_set_aside(learner) else learner.tuned(values, trials)
    if fast is not None and not _same(outputs(fast), outputs(learner)):
        _SET_ASIDE.add(learner)
    return learner if fast is None or was_set_aside(learner) else fast


def was_set_aside(learner: Learner) -> bool:
    """Whether the learner's fast path has been found to differ from it."""
    return learner in _SET_ASIDE


def probes(shape: tuple[int, ...], values: Values) -> tuple[Array, Array]:
    """The sets and the runs on which to compare, where each of `values` has this shape (set, run).

    The sets are those with each parameter's extremes, and then evenly spaced ones.
    """
    sets, runs = shape
    extremes = [pick(value[:, 0]) for value in values.values() for pick in (np.argmin, np.argmax)]
    spaced = np.linspace(0, sets - 1, max(2, PROBES - len(set(extremes))))
    spaced_runs = np.linspace(0, runs - 1, PROBES if sets == 1 else 2)
    return np.unique(np.r_[extremes, spaced].astype(int)), np.unique(spaced_runs.astype(int))


def _same(one: Any, other: Any) -> bool:
    def close(a: Array, b: Array) -> bool:
        return a.shape == b.shape and np.allclose(a, b, rtol=1e-6, atol=1e-7, equal_nan=True)

    structures = {jax.tree.structure(one), jax.tree.structure(other)}
    return len(structures) == 1 and jax.tree.all(jax.tree.map(close, one, other))
