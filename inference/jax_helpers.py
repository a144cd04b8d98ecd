"""What every call into JAX shares: float64, and arguments that compile once however their values change."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial, wraps
from typing import Any

import jax
import numpy as np

from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Array
from cuewise.inference.model import Model
from cuewise.inference.threads import on_all_cores

type Static = tuple[tuple[str, Any], ...]

ANY_KEY = np.zeros(2, np.uint32)  # for a call whose random numbers do not matter
COMPILER_OPTIONS = {
    "xla_cpu_multi_thread_eigen": False,  # our own threads fill the cores
    "xla_cpu_prefer_vector_width": 512,
    # Only matrix products go to the YNNPACK library, whose sums along a short axis are ten times slower than XLA's own.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
}


def float64[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Run `function` in float64, leaving JAX's global setting alone. It must return NumPy, not JAX, arrays."""

    @wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> R:
        with jax.enable_x64(True):
            return function(*args, **kwargs)

    return wrapped


def jit_program(function: Callable, **static: Any) -> Callable:
    """`jax.jit` with our COMPILER_OPTIONS, for long work. It cannot be called from within another compiled function."""
    compiled = cache(lambda: jax.jit(function, compiler_options=_known(*COMPILER_OPTIONS.items()), **static))
    return wraps(function)(lambda *arguments, **named: compiled()(*arguments, **named))


@cache
def _known(*options: tuple[str, Any]) -> dict[str, Any]:
    """Those of these options that this version of XLA has. They change speed alone, and XLA does not promise them."""
    known = {}
    for name, value in options:
        with suppress(jax.errors.JaxRuntimeError):
            jax.jit(lambda: None).lower().compile({name: value})
            known[name] = value
    return known


def split(declared: Iterable[Parameter], parameters: Values) -> tuple[Static, dict[str, Any]]:
    """The static parameters, hashable for `jit`, and the rest, to be traced."""
    static = {each.name: parameters[each.name] for each in declared if each.static and each.name in parameters}
    traced = {name: np.asarray(value, float) for name, value in parameters.items() if name not in static}
    return tuple(static.items()), traced


def jit_per_model(function: Callable) -> Callable:
    """`jit_program` for `function(model, parameters, *arrays, **settings)`, which gets only the model's own parameters.

    It is compiled once for each model, its static parameters and the `settings`, whatever the other parameters are.
    """

    @partial(jit_program, static_argnums=(0, 1, 2))
    def compiled(model: Model, settings: Static, static: Static, traced: Values, *arrays: Any) -> Any:
        return function(model, {**dict(static), **traced}, *arrays, **dict(settings))

    def call(model: Model, parameters: Values, *arrays: Any, **settings: Any) -> Any:
        return compiled(model, tuple(settings.items()), *split(model.parameters, model.own(parameters)), *arrays)

    return call


def untraced[T](question: Callable[[], T]) -> T:
    """An answer that rests on shapes and types alone, so that nothing need be computed."""
    answers = []
    jax.eval_shape(lambda: answers.append(question()))
    return answers[0]


def in_batches(function: Callable[[Array], Any], count: int, width: int) -> Any:
    """`function(rows)` for all of `count` rows, joined. The last batch repeats a row, so that all have one width."""
    batches = [np.minimum(np.arange(start, start + width), count - 1) for start in range(0, count, width)]
    parts = on_all_cores(float64(lambda rows: jax.device_get(function(rows))), batches)
    return jax.tree.map(lambda *each: np.concatenate(each)[:count], *parts)


def power_of_two_above(count: int) -> int:
    """The least power of two that is `count` or more. Sizes are rounded to these, since each size is compiled."""
    return 1 << (count - 1).bit_length()


def keys(rng: np.random.Generator, *shape: int) -> Array:
    """JAX random keys, as plain arrays, from one of our streams."""
    return rng.integers(2**32, size=(*shape, 2), dtype=np.uint32)


def only_if[T](condition: Array, change: Callable[[T], T], value: T) -> T:
    """`change(value)` or `value`. Unlike `lax.cond` alone, this saves the work in a batch where no run needs it."""
    return jax.lax.cond(
        _in_any_run(condition), lambda: jax.lax.cond(condition, change, lambda same: same, value), lambda: value
    )


@jax.custom_batching.custom_vmap
def _in_any_run(condition: Array) -> Array:
    """The condition; or in a batch, whether it holds in any run. `lax.cond` then skips what no run needs."""
    return condition


@_in_any_run.def_vmap
def _over_the_batch(size: int, is_batched: list[bool], conditions: Array) -> tuple[Array, bool]:
    return _in_any_run(conditions.any()), False
