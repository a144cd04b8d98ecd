"""Holding a learner's tuned form to the readable one, which is the truth, each time that it is used."""

from collections.abc import Callable
from typing import Any
from weakref import WeakSet

import jax
import numpy as np

from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.learner import Learner

PROBES = 8  # rows of a batch that the readable form computes too

_MISTUNED: WeakSet[Learner] = WeakSet()  # the learners whose tuned form was found to differ


def tuned_form(learner: Learner, parameters: Values, trials: Trials) -> Learner | None:
    """The learner's tuned form for these trials, which may be stacked, unless it has been found to differ."""
    return None if learner in _MISTUNED else learner.tuned(parameters, trials)


def probe_rows(count: int, varied: Values) -> Array:
    """A few of `count` rows: those with each varied parameter's extremes, and then evenly spaced ones."""
    extremes = [pick(value) for value in varied.values() if np.ptp(value) for pick in (np.argmin, np.argmax)]
    return np.r_[extremes, np.linspace(0, count - 1, max(2, PROBES - len(extremes)))].astype(int)


def checked_outputs(
    learner: Learner, tuned: Learner | None, outputs: Callable[[Learner, Array], Any], count: int, probes: Array
) -> Any:
    """`outputs(form, rows)` for all `count` rows: by the tuned form, unless the learner differs on the `probes`."""
    if tuned is not None:
        found = outputs(tuned, np.arange(count))
        if _same(jax.tree.map(lambda each: each[probes], found), outputs(learner, probes)):
            return found
        _MISTUNED.add(learner)
    return outputs(learner, np.arange(count))


def mistuned(*learners: Learner) -> list[str]:
    """A warning for each of these learners whose tuned form was found to differ from it."""
    return [
        f"{each.name}: its tuned form, for large batches, no longer gives what its own step does. So the step was "
        "used, which is slower. If you have edited the step, these results are the edited learner's"
        for each in learners
        if each in _MISTUNED
    ]


def _same(one: Any, other: Any) -> bool:
    def close(a: Array, b: Array) -> bool:
        return a.shape == b.shape and np.allclose(a, b, rtol=1e-6, atol=1e-7, equal_nan=True)

    structures = {jax.tree.structure(one), jax.tree.structure(other)}
    return len(structures) == 1 and jax.tree.all(jax.tree.map(close, one, other))
