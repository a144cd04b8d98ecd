"""Running a learner: over one sequence, over many orders, and over many sets of parameters."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from cuewise.generative.errors import InputError
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Sizes, Trials, stack, take
from cuewise.inference.jax_helpers import ANY_KEY, Static, float64, in_batches, split
from cuewise.inference.learner import Learner
from cuewise.inference.response import choices
from cuewise.inference.tuned_forms import checked_outputs, mistuned, probe_rows, tuned_form
from cuewise.inference.validation import RAISED, checked_init, checked_step

BATCH = 256  # sequences run at once, so that their states stay in the processor's cache
BATCH_BYTES = 2**27  # fewer, for a learner with a large state
TUNED_STEPS = 50_000  # trials over a whole batch, under which a tuned form takes longer to compile than it saves
STRETCH = 1000  # trials in one call of compiled code
CHOICES = ("prediction", "probability", RAISED)

type Names = str | tuple[str, ...]
type Done = Callable[[int], object]
"""Is told how many trials have just been run."""


def ignore(count: int) -> None:
    """For a caller that does not follow progress."""


class Turn(NamedTuple):
    """One of several calls that run the same sets of parameters, each on another order."""

    number: int  # from 0
    of: int


ONCE = Turn(0, 1)


def scan(learner: Learner, parameters: Values, trials: Trials, key: Array) -> dict[str, Any]:
    """The learner's beliefs on every trial, and its choice "probability". It suits `jit`, `vmap` and `grad`."""
    return _scan_from(learner, parameters, checked_init(learner, parameters, trials.sizes, key), trials)[1]


def _scan_from(learner: Learner, parameters: Values, state: Any, trials: Trials) -> tuple[Any, dict[str, Any]]:
    state, beliefs = jax.lax.scan(partial(checked_step, learner, parameters), state, trials)
    probability = choices(learner.response, parameters, beliefs["prediction"], trials.possible)
    return state, beliefs | {"probability": probability}


@float64
def fastest(learner: Learner, parameters: Values, trials: Trials, varied: Values | None = None) -> Learner:
    """The form for a caller that runs the learner itself: the tuned one, if it agrees with the readable one.

    They are compared on the first and last of `trials`, if those are stacked, and a few sets of parameters in `varied`.
    """
    varied = varied or {}
    rows = probe_rows(max(map(len, varied.values()), default=1), varied)
    sets = {**parameters, **{name: values[rows] for name, values in varied.items()}}
    stacked = trials if trials.cues.ndim == 3 else stack([trials])
    for sequence in {0, len(stacked.cues) - 1}:
        if tuned := tuned_form(learner, parameters, trials):
            _sets(learner, tuned, sets, take(stacked, sequence), ANY_KEY, _declared(learner))
    return tuned_form(learner, parameters, trials) or learner


@float64
def run(learner: Learner, parameters: Values, orders: Trials, keys: Array, done: Done = ignore) -> dict[str, Any]:
    """Beliefs (run, trial, ...) for stacked `orders`, each with its own random key."""
    for index in range(len(keys)):  # chance outcomes make one run unlike another
        learner.check(parameters, take(orders, index))
    static, traced = split(learner.declared.values(), parameters)

    def outputs(form: Learner, runs: Array) -> dict[str, Any]:
        def batch(rows: Array) -> dict[str, Any]:
            return _run(form, static, traced, take(orders, runs[rows]), keys[runs[rows]], _declared(learner), done)

        return in_batches(batch, len(runs), min(len(runs), _width(form, parameters, orders)))

    is_large = len(keys) * orders.sizes.trials >= TUNED_STEPS
    tuned = tuned_form(learner, parameters, orders) if is_large else None
    return _finite(learner, parameters, checked_outputs(learner, tuned, outputs, len(keys), probe_rows(len(keys), {})))


def _declared(learner: Learner) -> tuple[str, ...]:
    return *CHOICES, *(each.name for each in learner.quantities)


@float64
def run_singly(
    learner: Learner, parameters: Values, orders: list[Trials], keys: Array, done: Done = ignore
) -> dict[str, Any]:
    """The prediction, probability and cautions (run, trial, ...) of runs that are made one at a time.

    This compiles nothing beyond what one run needs, and holds no beliefs, so it suits up to some thousands of runs.
    A run in which the learner blows up gives NaN.
    """
    static, traced = split(learner.declared.values(), parameters)
    found = []
    for trials, key in zip(orders, keys, strict=True):
        learner.check(parameters, trials)
        found.append(_run(learner, static, traced, take(trials, None), key[None], CHOICES, done))
    return jax.tree.map(lambda *each: np.concatenate(each), *found)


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
def run_sets(
    learner: Learner, parameters: Values, trials: Trials, key: Array, name: Names = "probability", turn: Turn = ONCE
) -> Any:
    """The learner's output (set, trial, ...) of this name, or a dict of those of several names, on one order.

    Parameters that vary are arrays (set,). Nothing is refused here: a set on which the learner blows up gives NaN.
    """
    steps = max(map(np.size, parameters.values()), default=1) * trials.sizes.trials * turn.of
    tuned = tuned_form(learner, parameters, trials) if steps >= TUNED_STEPS else None
    if tuned and turn.number > 0:  # it was checked on these sets, in the first order
        return _sets(tuned, None, parameters, trials, key, name)
    return _sets(learner, tuned, parameters, trials, key, name)


def _sets(learner: Learner, tuned: Learner | None, parameters: Values, trials: Trials, key: Array, name: Names) -> Any:
    static, traced = split(learner.declared.values(), parameters)
    count = max((value.size for value in traced.values()), default=1)
    traced = {each: np.broadcast_to(value, count) for each, value in traced.items()}
    first = dict(static) | {each: value[0] for each, value in traced.items()}

    width = _width(tuned or learner, first, trials)

    def outputs(form: Learner, sets: Array) -> Any:
        def batch(rows: Array) -> Any:
            values = {each: value[sets[rows]] for each, value in traced.items()}
            return _run_sets(form, static, name, values, rows, trials, key)

        return in_batches(batch, len(sets), min(1 << (len(sets) - 1).bit_length(), width))

    return checked_outputs(learner, tuned, outputs, count, probe_rows(count, traced))


def raised(learner: Learner, groups: list[dict[str, Any]]) -> dict[str, int]:
    """The cautions that any of these results of `run` raised, each with the first trial that did."""
    trials = {name: np.concatenate([each[RAISED][name].nonzero()[1] for each in groups]) for name in learner.cautions}
    return {name: found.min() + 1 for name, found in trials.items() if len(found)}


def cautions(learner: Learner, groups: list[dict[str, Any]]) -> list[str]:
    """The same, as warnings; and the warning about a tuned form that differs."""
    found = [f"{learner.name}, from trial {n}: {learner.cautions[name]}" for name, n in raised(learner, groups).items()]
    return found + mistuned(learner)


@float64
def state_bytes(learner: Learner, parameters: Values, sizes: Sizes) -> int:
    state = jax.eval_shape(lambda: checked_init(learner, parameters, sizes, ANY_KEY))
    return 8 * sum(leaf.size for leaf in jax.tree.leaves(state))


def _width(learner: Learner, parameters: Values, trials: Trials) -> int:
    size = state_bytes(learner, parameters, trials.sizes) + 8 * trials.sizes.trials * trials.sizes.outcomes
    return int(np.clip(BATCH_BYTES // (8 * size), 1, BATCH))


def _run(
    learner: Learner, static: Static, traced: Values, orders: Trials, keys: Array, names: tuple[str, ...], done: Done
) -> dict[str, Any]:
    """The named beliefs. A long sequence is run in stretches, between which progress is told and Ctrl-C is heard."""
    states = _start(learner, static, orders.sizes, traced, keys)
    parts = []
    for start in range(0, orders.sizes.trials, STRETCH):
        stretch = take(orders, np.s_[:, start : start + STRETCH])
        states, beliefs = _go_on(learner, static, traced, states, stretch)
        parts.append(jax.device_get({name: beliefs[name] for name in names}))
        done(len(keys) * stretch.sizes.trials)
    return parts[0] if len(parts) == 1 else jax.tree.map(lambda *each: np.concatenate(each, 1), *parts)


@partial(jax.jit, static_argnums=(0, 1, 2))
def _start(learner: Learner, static: Static, sizes: Sizes, traced: Values, keys: Array) -> Any:
    return jax.vmap(partial(checked_init, learner, {**dict(static), **traced}, sizes))(keys)


@partial(jax.jit, static_argnums=(0, 1))
def _go_on(learner: Learner, static: Static, traced: Values, states: Any, orders: Trials) -> tuple[Any, dict[str, Any]]:
    return jax.vmap(partial(_scan_from, learner, {**dict(static), **traced}))(states, orders)


@partial(jax.jit, static_argnums=(0, 1, 2))
def _run_sets(
    learner: Learner, static: Static, name: Names, traced: Values, rows: Array, trials: Trials, key: Array
) -> Array:
    """`rows` gives the size of the batch, even for a learner without parameters."""
    beliefs = jax.vmap(lambda one, _: scan(learner, dict(static) | one, trials, key))(traced, rows)
    return beliefs[name] if isinstance(name, str) else {each: beliefs[each] for each in name}
