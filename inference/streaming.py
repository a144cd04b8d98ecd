"""Running a learner: over one sequence, over many orders, and over many sets of parameters."""

from functools import partial
from typing import Any

import jax
import numpy as np

from cuewise.generative.errors import InputError
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Sizes, Trials, take
from cuewise.inference.compiling import Static, float64, in_batches, split
from cuewise.inference.contract import RAISED, checked_init, checked_step
from cuewise.inference.learner import Learner
from cuewise.inference.response import choices

BATCH = 256  # sequences run at once, so that their states stay in the processor's cache
BATCH_BYTES = 2**27  # fewer, for a learner with a large state


def scan(learner: Learner, parameters: Values, trials: Trials, key: Array) -> dict[str, Any]:
    """The learner's beliefs on every trial, and its choice "probability". It suits `jit`, `vmap` and `grad`."""
    state = checked_init(learner, parameters, trials.sizes, key)
    beliefs = jax.lax.scan(partial(checked_step, learner, parameters), state, trials)[1]
    return beliefs | {"probability": choices(learner.response, parameters, beliefs["prediction"], trials.possible)}


def fastest(learner: Learner, parameters: Values, trials: Trials) -> Learner:
    """The learner's tuned form for these trials, which may be stacked, or else the learner itself."""
    return learner.tuned(parameters, trials) or learner


@float64
def run(learner: Learner, parameters: Values, orders: Trials, keys: Array) -> dict[str, Any]:
    """Beliefs (run, trial, ...) for stacked `orders`, each with its own random key."""
    for index in range(len(keys)):  # chance outcomes make one run unlike another
        learner.check(parameters, take(orders, index))
    runner = fastest(learner, parameters, orders) if len(keys) > 1 else learner
    static, traced = split(learner.declared.values(), parameters)
    width = min(len(keys), _width(runner, parameters, orders))
    beliefs = in_batches(lambda rows: _run(runner, static, traced, take(orders, rows), keys[rows]), len(keys), width)
    broken = ~np.isfinite(beliefs["prediction"] + beliefs["probability"]).all((0, 2))
    if broken.any():
        raise InputError(
            f"{learner.name}: the prediction is no longer finite on trial {broken.argmax() + 1}. "
            "Lower the learning rate, or rescale the cues and outcomes to about 1"
        )
    return beliefs


@float64
def run_sets(learner: Learner, parameters: Values, trials: Trials, key: Array, name: str = "probability") -> Array:
    """One of the learner's outputs (set, trial, ...) on one order. Parameters that vary are arrays (set,).

    Nothing is checked here: a set on which the learner blows up gives NaN.
    """
    runner = fastest(learner, parameters, trials)
    static, traced = split(learner.declared.values(), parameters)
    count = max((value.size for value in traced.values()), default=1)
    traced = {name: np.broadcast_to(value, count) for name, value in traced.items()}
    first = dict(static) | {name: value[0] for name, value in traced.items()}

    def batch(rows: Array) -> Array:
        return _run_sets(runner, static, name, {each: value[rows] for each, value in traced.items()}, rows, trials, key)

    return in_batches(batch, count, min(1 << (count - 1).bit_length(), _width(runner, first, trials)))


def raised(learner: Learner, groups: list[dict[str, Any]]) -> dict[str, int]:
    """The cautions that any of these results of `run` raised, each with the first trial that did."""
    trials = {name: np.concatenate([each[RAISED][name].nonzero()[1] for each in groups]) for name in learner.cautions}
    return {name: found.min() + 1 for name, found in trials.items() if len(found)}


def cautions(learner: Learner, groups: list[dict[str, Any]]) -> list[str]:
    """The same, as warnings."""
    return [f"{learner.name}, from trial {n}: {learner.cautions[name]}" for name, n in raised(learner, groups).items()]


@float64
def state_bytes(learner: Learner, parameters: Values, sizes: Sizes) -> int:
    state = jax.eval_shape(lambda: checked_init(learner, parameters, sizes, np.zeros(2, np.uint32)))
    return 8 * sum(leaf.size for leaf in jax.tree.leaves(state))


def _width(learner: Learner, parameters: Values, trials: Trials) -> int:
    size = state_bytes(learner, parameters, trials.sizes) + 8 * trials.sizes.trials * trials.sizes.outcomes
    return int(np.clip(BATCH_BYTES // (8 * size), 1, BATCH))


@partial(jax.jit, static_argnums=(0, 1))
def _run(learner: Learner, static: Static, traced: Values, orders: Trials, keys: Array) -> dict[str, Any]:
    return jax.vmap(partial(scan, learner, {**dict(static), **traced}))(orders, keys)


@partial(jax.jit, static_argnums=(0, 1, 2))
def _run_sets(
    learner: Learner, static: Static, name: str, traced: Values, rows: Array, trials: Trials, key: Array
) -> Array:
    """`rows` gives the size of the batch, even for a learner without parameters."""
    return jax.vmap(lambda one, _: scan(learner, dict(static) | one, trials, key)[name])(traced, rows)
