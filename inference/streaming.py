"""Running a learner: over one sequence, over many orders, and over many sets of parameters."""

from functools import partial
from typing import Any
from weakref import WeakSet

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from cuewise.generative.errors import InputError
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Sizes, Trials, stack, take
from cuewise.inference.jax_helpers import Static, float64, in_batches, split
from cuewise.inference.learner import Learner
from cuewise.inference.response import choices
from cuewise.inference.validation import RAISED, checked_init, checked_step

BATCH = 256  # sequences run at once, so that their states stay in the processor's cache
BATCH_BYTES = 2**27  # fewer, for a learner with a large state
PROBES = 8  # runs on which a tuned form is held to the readable one

_MISTUNED: WeakSet[Learner] = WeakSet()  # the learners whose tuned form was found to differ

type Names = str | tuple[str, ...]


def scan(learner: Learner, parameters: Values, trials: Trials, key: Array) -> dict[str, Any]:
    """The learner's beliefs on every trial, and its choice "probability". It suits `jit`, `vmap` and `grad`."""
    state = checked_init(learner, parameters, trials.sizes, key)
    beliefs = jax.lax.scan(partial(checked_step, learner, parameters), state, trials)[1]
    return beliefs | {"probability": choices(learner.response, parameters, beliefs["prediction"], trials.possible)}


@float64
def fastest(learner: Learner, parameters: Values, trials: Trials, varied: Values | None = None) -> Learner:
    """The learner's tuned form for these trials, which may be stacked, or else the learner itself.

    The two are first run side by side on a few of the sequences, and on a few of the sets in `varied` or `parameters`.
    A tuned form that differs is never used again, and `cautions` then says so.
    """
    tuned = None if learner in _MISTUNED else learner.tuned(parameters, trials)
    if tuned is None:
        return learner
    static, traced = split(learner.declared.values(), {**parameters, **(varied or {})})
    if not _agree(learner, tuned, static, *_probes(traced, trials)):
        _MISTUNED.add(learner)
        return learner
    return tuned


def _probes(traced: Values, trials: Trials) -> tuple[Values, Trials]:
    """A few sets of parameters, among them those with each parameter's extremes, and a sequence for each."""
    count = max((value.size for value in traced.values()), default=1)
    extremes = [pick(value) for pick in (np.argmin, np.argmax) for value in traced.values() if value.size > 1]
    size = trials.sizes.trials * trials.sizes.cues * trials.sizes.outcomes
    probes = int(np.clip(BATCH_BYTES // (32 * size), 1, PROBES))
    sets = np.r_[extremes, np.linspace(0, count - 1, probes)].astype(int)[:probes]
    stacked = trials if trials.cues.ndim == 3 else stack([trials])
    sequences = take(stacked, np.linspace(0, len(stacked.cues) - 1, probes).astype(int))
    return {name: np.broadcast_to(value, count)[sets] for name, value in traced.items()}, sequences


@partial(jax.jit, static_argnums=(0, 1, 2))
def _agree(learner: Learner, tuned: Learner, static: Static, traced: Values, sequences: Trials) -> Array:
    def outputs(form: Learner, values: Values, trials: Trials) -> Array:
        beliefs = scan(form, dict(static) | dict(values), trials, np.zeros(2, np.uint32))
        names = ["prediction", "probability", RAISED, *(each.name for each in learner.quantities)]
        return ravel_pytree([beliefs.get(name) for name in names])[0]

    readable, fast = (jax.vmap(partial(outputs, form))(traced, sequences) for form in (learner, tuned))
    return readable.shape == fast.shape and jnp.allclose(readable, fast, rtol=1e-6, atol=1e-7, equal_nan=True)


@float64
def run(learner: Learner, parameters: Values, orders: Trials, keys: Array) -> dict[str, Any]:
    """Beliefs (run, trial, ...) for stacked `orders`, each with its own random key."""
    for index in range(len(keys)):  # chance outcomes make one run unlike another
        learner.check(parameters, take(orders, index))
    runner = fastest(learner, parameters, orders) if len(keys) > 1 else learner
    static, traced = split(learner.declared.values(), parameters)
    width = min(len(keys), _width(runner, parameters, orders))
    beliefs = in_batches(lambda rows: _run(runner, static, traced, take(orders, rows), keys[rows]), len(keys), width)
    return _finite(learner, parameters, beliefs)


@float64
def run_singly(learner: Learner, parameters: Values, orders: list[Trials], keys: Array) -> dict[str, Any]:
    """The prediction, probability and cautions (run, trial, ...) of runs that are made one at a time.

    This compiles nothing beyond what one run needs, and holds no beliefs, so it suits up to some thousands of runs.
    """
    static, traced = split(learner.declared.values(), parameters)
    found = []
    for trials, key in zip(orders, keys, strict=True):
        learner.check(parameters, trials)
        beliefs = _run(learner, static, traced, take(trials, None), key[None])
        found.append(jax.device_get({name: beliefs[name] for name in ("prediction", "probability", RAISED)}))
    return _finite(learner, parameters, jax.tree.map(lambda *each: np.concatenate(each), *found))


def _finite(learner: Learner, parameters: Values, beliefs: dict[str, Any]) -> dict[str, Any]:
    broken = ~np.isfinite(beliefs["prediction"] + beliefs["probability"]).all((0, 2))
    if broken.any():
        suspects = [each for each in learner.parameters if parameters[each.name] != each.default] or learner.parameters
        values = ", ".join(f"{each.name} = {parameters[each.name]}" for each in suspects)
        change = f"Try values less extreme than {values}; or rescale" if values else "Rescale"
        raise InputError(
            f"{learner.name}: the prediction is no longer finite on trial {broken.argmax() + 1}. "
            f"{change} the cues and outcomes to about 1"
        )
    return beliefs


@float64
def run_sets(learner: Learner, parameters: Values, trials: Trials, key: Array, name: Names = "probability") -> Any:
    """The learner's output (set, trial, ...) of this name, or a dict of those of several names, on one order.

    Parameters that vary are arrays (set,).

    Nothing is refused here: a set on which the learner blows up gives NaN.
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
    """The same, as warnings; and the warning about a tuned form that differs."""
    found = [f"{learner.name}, from trial {n}: {learner.cautions[name]}" for name, n in raised(learner, groups).items()]
    return found + mistuned(learner)


def mistuned(*learners: Learner) -> list[str]:
    """A warning for each of these learners whose tuned form was found to differ from it."""
    return [
        f"{each.name}: its tuned form, for large batches, no longer gives what its own step does. So the step was "
        "used, which is slower. If you have edited the step, these results are the edited learner's"
        for each in learners
        if each in _MISTUNED
    ]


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
    learner: Learner, static: Static, name: Names, traced: Values, rows: Array, trials: Trials, key: Array
) -> Array:
    """`rows` gives the size of the batch, even for a learner without parameters."""
    beliefs = jax.vmap(lambda one, _: scan(learner, dict(static) | one, trials, key))(traced, rows)
    return beliefs[name] if isinstance(name, str) else {each: beliefs[each] for each in name}
