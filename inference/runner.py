"""Running a learner: on one sequence or many, at one set of parameters or many. Every command goes through `run`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np

from cuewise.generative import limits
from cuewise.generative.parameters import Values
from cuewise.generative.stepwise import Task
from cuewise.generative.trials import Array, Sizes, Trials, take
from cuewise.inference import fast_paths
from cuewise.inference.jax_helpers import ANY_KEY, Static, float64, in_batches, jit_program, power_of_two_above, split
from cuewise.inference.learner import Learner
from cuewise.inference.response import choices
from cuewise.inference.validation import RAISED, checked_init, checked_step

WIDEST = 256  # runs in a batch
TUNED_STEPS = 50_000  # trials over a whole call, under which a fast path takes longer to compile than it saves
STRETCH = 1000  # trials in one call of compiled code, after which progress is told and Ctrl-C is heard
LARGE_STATE = 2**20  # bytes, beyond which running a learner costs far more than compiling it
CHOICES = ("prediction", "probability", RAISED)

type Outputs = dict[str, Any]
"""Beliefs by name, with the choice "probability" and the flags of the cautions that were RAISED."""

type Done = Callable[[int], object]
"""Is told how many trials have just been run."""


def ignore(count: int) -> None:
    """For a caller that does not follow progress."""


def scan(learner: Learner, values: Values, trials: Trials, key: Array, state: Any = None) -> tuple[Any, Outputs]:
    """One run, in a form that suits `jit`, `vmap` and `grad`.

    Args:
        learner: The learner.
        values: Its parameters.
        trials: One sequence.
        key: For its random numbers.
        state: Where to go on from; by default, its state before trial 1.

    Returns:
        The last state, and the outputs (trial, ...), each from before its trial's feedback.
    """
    start = checked_init(learner, values, Task.of(trials), key) if state is None else state
    state, beliefs = jax.lax.scan(partial(checked_step, learner, values), start, trials)
    return state, beliefs | {"probability": choices(learner.response, values, beliefs["prediction"], trials.possible)}


@float64
def run(
    learner: Learner,
    values: Values,
    trials: Trials,
    keys: Array,
    names: tuple[str, ...] | None = None,
    width: int | None = None,
    done: Done = ignore,
) -> Outputs:
    """Many runs, in batches. Nothing is refused here: a run in which the learner diverges gives NaN.

    Args:
        learner: The learner.
        values: Its parameters. One that varies is an array that broadcasts against (set, run).
        trials: The sequences (run, trial, ...).
        keys: A random key for each (run, 2).
        names: The outputs to keep; by default, all that the learner declares.
        width: The runs in a batch, for a caller that comes back with other counts or designs and wants one compiled
            program for all. By default the batch is as wide as pays, and a large call takes the learner's fast path.
        done: Follows the progress.

    Returns:
        The outputs (set, run, trial, ...); without the first axis, if no value has it.
    """
    grid = _Grid.of(learner, values, trials, keys, names)
    sets, runs = grid.shape
    is_large = width is None and sets * runs * trials.sizes.trials >= TUNED_STEPS
    shares_trials = width is None and sets > 1
    width = width or min(WIDEST, power_of_two_above(sets if shares_trials else runs))
    form = _checked_fast_path(grid, width, shares_trials) if is_large else learner
    found = grid.outputs(form, np.arange(sets), np.arange(runs), width, shares_trials, done)
    has_sets = any(np.ndim(value) == 2 for value in values.values())
    return found if has_sets else jax.tree.map(lambda each: each[0], found)


@float64
def fastest(learner: Learner, values: Values, trials: Trials) -> Learner:
    """The form for a caller that compiles its own loop: the fast path, if it agrees with the readable learner.

    The arguments are those of `run`.
    """
    grid = _Grid.of(learner, values, trials, np.tile(ANY_KEY, (len(trials.cues), 1)), None)
    return _checked_fast_path(grid, fast_paths.PROBES, shares_trials=grid.shape[0] > 1)


def state_bytes(learner: Learner, values: Values, sizes: Sizes) -> int:
    """The size of the learner's state, at these parameters and on trials of these sizes."""
    static, _ = split(learner.declared.values(), values)
    return _state_bytes(learner, static, sizes)


@lru_cache(maxsize=256)
@float64
def _state_bytes(learner: Learner, static: Static, sizes: Sizes) -> int:
    values = learner.values(dict(static), with_model=True)
    state = jax.eval_shape(lambda: checked_init(learner, values, Task.unnamed(sizes), ANY_KEY))
    return 8 * sum(leaf.size for leaf in jax.tree.leaves(state))


@dataclass(frozen=True)
class _Grid:
    """Every set of parameters in every run."""

    learner: Learner
    values: Values  # as they were given
    static: Static
    traced: dict[str, Array]  # (set, run)
    trials: Trials
    keys: Array
    names: tuple[str, ...]
    shape: tuple[int, ...]

    @classmethod
    def of(
        cls, learner: Learner, values: Values, trials: Trials, keys: Array, names: tuple[str, ...] | None
    ) -> "_Grid":
        static, traced = split(learner.declared.values(), values)
        shape = np.broadcast_shapes((1, len(keys)), *(value.shape for value in traced.values()))
        traced = {name: np.broadcast_to(value, shape) for name, value in traced.items()}
        return cls(learner, values, static, traced, trials, keys, names or _declared(learner), shape)

    def outputs(
        self, form: Learner, sets: Array, runs: Array, width: int, shares_trials: bool, done: Done = ignore
    ) -> Outputs:
        """Those of some sets in some runs. A batch that shares its trials also shares the work that is only theirs."""
        sizes = self.trials.sizes
        state = _state_bytes(form, self.static, sizes)
        width = limits.batch_width(width, state, 8 * sizes.trials * sizes.outcomes)
        # One run at a time computes everything, so that those who want only its choices need no program of their own.
        names = _declared(form) if width == 1 and state <= LARGE_STATE else self.names
        batch = partial(self._batch, form, names, done)
        if shares_trials:

            def in_run(run: int) -> Outputs:
                return in_batches(lambda rows: batch(sets[rows], run), len(sets), width)

            return jax.tree.map(lambda *each: np.stack(each, 1), *map(in_run, runs))
        set_of, run_of = (index.ravel() for index in np.meshgrid(sets, runs, indexing="ij"))
        found = in_batches(lambda rows: batch(set_of[rows], run_of[rows]), len(set_of), width)
        return jax.tree.map(lambda each: each.reshape(len(sets), len(runs), *each.shape[1:]), found)

    def _batch(self, form: Learner, names: tuple[str, ...], done: Done, sets: Array, runs: Array) -> Outputs:
        """A row for each of `sets`. `runs` gives the run of each row, or is one number if they share it."""
        traced = {name: value[sets, runs] for name, value in self.traced.items()}
        trials = take(self.trials, runs)
        length = trials.sizes.trials
        program = partial(_program(form), static=self.static, names=names, length=length)
        by_run = [slice(None)] * np.ndim(runs)
        states = None
        parts = []
        for start in range(0, length, STRETCH):
            stretch = take(trials, (*by_run, slice(start, start + STRETCH)))
            states, outputs = program(sets, traced, stretch, self.keys[runs], states)
            parts.append(jax.device_get({name: outputs[name] for name in self.names}))
            done(len(sets) * stretch.sizes.trials)
        return parts[0] if len(parts) == 1 else jax.tree.map(lambda *each: np.concatenate(each, 1), *parts)


def _declared(learner: Learner) -> tuple[str, ...]:
    return *CHOICES, *(each.name for each in learner.quantities)


def _checked_fast_path(grid: _Grid, width: int, shares_trials: bool) -> Learner:
    """The learner's fast path, if it has one that gives what the learner does in a few sets and runs."""
    sets, runs = fast_paths.probes(grid.shape, grid.traced)

    def probed(form: Learner) -> Outputs:
        if form is grid.learner:  # one run at a time, by the program that most commands compile in any case
            return grid.outputs(form, sets, runs, 1, shares_trials=False)
        return grid.outputs(form, sets, runs, width, shares_trials)

    return fast_paths.checked(grid.learner, grid.values, grid.trials, probed)


@lru_cache(maxsize=16)  # the compiled programs of every learner on every design would fill the memory
def _program(learner: Learner) -> Callable:
    """The learner's compiled batch, over one stretch of a sequence that has `length` trials in all."""

    @partial(jit_program, static_argnames=("static", "names", "length"))
    def batch(
        rows: Array,  # gives the size of the batch, even for a learner without parameters
        traced: Values,
        stretch: Trials,
        keys: Array,
        states: Any,  # from the stretch before, if there was one
        *,
        static: Static,
        names: tuple[str, ...],
        length: int,
    ) -> tuple[Any, Outputs]:
        def one(_: Array, traced: Values, stretch: Trials, key: Array, state: Any) -> tuple[Any, Outputs]:
            values = {**dict(static), **traced}
            if states is None:
                task = Task(stretch.sizes._replace(trials=length), stretch.name_codes[0])
                state = checked_init(learner, values, task, key)
            state, outputs = scan(learner, values, stretch, key, state)
            return state if length > STRETCH else None, {name: outputs[name] for name in names}

        by_run = 0 if keys.ndim == 2 else None  # None, where all rows share one sequence and one key
        if len(rows) > 1:
            return jax.vmap(one, (0, 0, by_run, by_run, 0))(rows, traced, stretch, keys, states)
        # Even a batch of one would make every loop and branch slower to compile and to run.
        sequence = (stretch, keys) if by_run is None else _each_at(0, stretch, keys)
        return _each_at(np.newaxis, *one(*_each_at(0, rows, traced), *sequence, *_each_at(0, states)))

    return batch


def _each_at(index: int | None, *trees: Any) -> Any:
    return jax.tree.map(lambda each: each[index], trees)
