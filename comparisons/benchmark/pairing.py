"""One learner on one phenomenon: its claims' sizes for many sets of parameters, in many orders.

A benchmark meets dozens of designs, and compiling for each would take longer than running. So trials are padded to a
few lengths, and every (parameters, order) goes through one program, in batches of one width.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np

from cuewise.comparisons.runs import learner_key
from cuewise.comparisons.verdicts import rules
from cuewise.comparisons.verdicts.claim_sizes import Claims, Measures, mean_sizes
from cuewise.generative import limits
from cuewise.generative.designs.design import Design
from cuewise.generative.errors import InputError
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Array, Trials, take
from cuewise.inference import streaming
from cuewise.inference.jax_helpers import ANY_KEY, Static, float64, in_batches, split
from cuewise.inference.learner import Learner
from cuewise.inference.validation import RAISED

SHORTEST = 32  # trials, after padding
WIDEST = 32  # runs in a batch
BATCH_BYTES = 2**22  # fewer, for a learner with a large state
MAX_CELLS = 5 * limits.CELLS  # runs × trials × (cues + outcomes), for one phenomenon


@dataclass(frozen=True)
class Entrant:
    """A learner as it is tested."""

    learner: Learner
    values: Values  # its defaults, or what the user set; with those that only its model has
    axes: tuple[Parameter, ...]  # the parameters that are searched
    runs: int  # the orders over which it is judged at `values`
    samples: int  # the sets with which a search begins
    effort: int = 1  # it may have so many times those orders, where they leave it undecided

    def at(self, points: Array) -> dict[str, Any]:
        """The learner's values at points (..., axis) of the unit cube."""
        searched = {each.name: each.from_unit(points[..., column]) for column, each in enumerate(self.axes)}
        return self.own_values | searched

    @property
    def own_values(self) -> dict[str, Any]:
        return {each.name: self.values[each.name] for each in self.learner.parameters}


class Measured(NamedTuple):
    """What some sets of parameters gave."""

    measures: Measures  # (set, claim, run)
    raised: dict[str, Array]  # (set,) for each of the learner's cautions
    predictions: list[Array]  # for each group, (set, trial, outcome) in the first of the runs


@dataclass(frozen=True)
class Pairing:
    """A learner, and a design with one effect."""

    entrant: Entrant
    design: Design
    seed: int

    def claims(self, runs: range) -> list[Claims]:
        """The claims in each of these shuffled runs. Runs that have the same trials share them."""
        known: dict[tuple[bytes, ...], Claims] = {}
        found = []
        for run in runs:
            schedules = self.design.schedules("shuffled", self.seed, run)
            key = tuple(_as_bytes(each.trials) for each in schedules)
            if key not in known:
                known[key] = Claims(self.design, schedules)
            found.append(known[key])
        return found

    def further_runs(self, done: range, most: int) -> range:
        """The runs that make four times as many as are `done`; none, if that is over `most` or too large to hold."""
        total = 4 * len(done)
        is_allowed = total <= most and total * cells(self.design) <= MAX_CELLS
        return range(done.stop, done.start + total if is_allowed else done.stop)

    def refusal(self, values: Values, claims: list[Claims]) -> str:
        """Why the learner cannot take these runs at these values; nothing, if it can."""
        try:
            for each in dict.fromkeys(claims):
                for schedule in each.schedules:
                    self.entrant.learner.check(values, schedule.trials)
        except InputError as error:
            return str(error)
        return ""

    def measure(self, sets: Values, claims: list[Claims], runs: range) -> Measured:
        """The runs that `simulate` would make. Values that vary are arrays (set, run) or (set, 1)."""
        learner = self.entrant.learner
        groups = list(zip(*(each.schedules for each in claims), strict=True))
        length = max(SHORTEST, 1 << (max(len(own[0]) for own in groups) - 1).bit_length())
        outputs = []
        for group, own in enumerate(groups):
            keys = np.stack([learner_key(self.seed, group, run) if learner.random else ANY_KEY for run in runs])
            outputs.append(_run(learner, sets, [each.trials for each in own], keys, length))

        def in_run(name: str, run: int) -> list[Array]:
            return [each[name][:, run] for each in outputs]

        measures = [
            each.measure(in_run("probability", run), in_run("prediction", run)) for run, each in enumerate(claims)
        ]
        raised = {name: np.any([each[RAISED][name].any((1, 2)) for each in outputs], 0) for name in learner.cautions}
        return Measured(Measures.join(measures), raised, in_run("prediction", 0))


def cells(design: Design) -> int:
    """The size of one run of a design."""
    trials = sum(stage.length for stages in design.stages.values() for stage in stages)
    return trials * (len(design.cues) + len(design.outcomes))


def shown(measures: Measures) -> rules.Presence:
    """Whether measures (claim, run) show all their claims."""
    return rules.together(map(rules.presence, mean_sizes(measures)))


@float64
def _run(learner: Learner, sets: Values, orders: list[Trials], keys: Array, length: int) -> dict[str, Any]:
    """The outputs (set, run, trial, ...). What several runs have in common, as many do, is computed once."""
    static, traced = split(learner.parameters, sets)
    shape = np.broadcast_shapes((1, len(orders)), *(each.shape for each in traced.values()))
    values = {name: np.broadcast_to(each, shape).ravel() for name, each in traced.items()}
    run = np.broadcast_to(np.arange(len(orders)), shape).ravel()

    distinct = {_as_bytes(trials): trials for trials in orders}
    numbers = {key: number for number, key in enumerate(distinct)}
    order = np.array([numbers[_as_bytes(trials)] for trials in orders])[run]
    padding = ((0, 0), (0, length - orders[0].sizes.trials), (0, 0))
    padded = Trials(*(np.pad(part, padding) for part in zip(*distinct.values(), strict=True)))
    inputs = np.column_stack([order, keys[run], *values.values()])
    _, needed, source = np.unique(inputs, axis=0, return_index=True, return_inverse=True)

    def batch(rows: Array) -> dict[str, Any]:
        chosen = needed[rows]
        own = {name: each[chosen] for name, each in values.items()}
        return _program(learner, static)(own, take(padded, order[chosen]), keys[run[chosen]])

    first = dict(static) | {name: each[0] for name, each in values.items()}
    width = int(np.clip(BATCH_BYTES // max(streaming.state_bytes(learner, first, padded.sizes), 1), 1, WIDEST))
    found = in_batches(batch, len(needed), 1 << (width.bit_length() - 1))
    return jax.tree.map(lambda each: each[:, : orders[0].sizes.trials][source.reshape(shape)], found)


@lru_cache(maxsize=1)  # learners take turns, and the compiled programs of them all would fill the memory
def _program(learner: Learner, static: Static) -> Callable[[Values, Trials, Array], dict[str, Any]]:
    def one(traced: Values, trials: Trials, key: Array) -> dict[str, Any]:
        beliefs = streaming.scan(learner, {**dict(static), **traced}, trials, key)
        return {name: beliefs[name] for name in ("prediction", "probability", RAISED)}

    return jax.jit(jax.vmap(one))


def _as_bytes(trials: Trials) -> bytes:
    return b"".join(part.tobytes() for part in trials)
