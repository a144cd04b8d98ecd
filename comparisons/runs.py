"""Running a learner through the groups of a design: in one order or many, and at one set of parameters or many."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from cuewise.comparisons import reserved_names
from cuewise.comparisons.progress import progress
from cuewise.comparisons.verdicts.claim_sizes import Claims, Measures
from cuewise.generative.designs.design import Design
from cuewise.generative.errors import InputError, argument, unknown
from cuewise.generative.parameters import Values
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array, Schedule, stack
from cuewise.inference import streaming
from cuewise.inference.jax_helpers import keys
from cuewise.inference.learner import Learner
from cuewise.inference.quantities import PREDICTION, Quantity, size_of

MAX_BELIEFS = 2e7  # rows of beliefs.csv
MAX_PADDED = 2.5e8  # numbers in a result's arrays (2 GB), where every group is as long as the longest

type Orders = list[list[Schedule]]
"""For each run, each group's schedule."""


def check_request(
    design: Design,
    schedules: list[Schedule],
    learner: Learner,
    parameters: Values,
    quantities: Sequence[Quantity],
    taken: Sequence[str],
    plot_cues: Sequence[str] | None = None,
    runs: int = 1,
    statistics: int = 2,
) -> None:
    """Refuse, before anything is allocated, what the learner cannot run or a result cannot hold.

    `taken` has the names that the result uses itself. It holds `statistics` numbers for each belief.
    """
    reserved_names.check_quantities(learner.name, quantities, schedules[0], taken)
    for cue in plot_cues or ():
        if cue not in design.cues:
            raise unknown("cue", cue, design.cues, argument("plot_cues"))
    for schedule in schedules:
        learner.check(parameters, schedule.trials)
    per_trial = runs * size_of((PREDICTION, *quantities), schedules[0])
    rows = per_trial * sum(map(len, schedules))
    if rows > MAX_BELIEFS:
        raise InputError(
            f"the result would have {rows:,} beliefs, and the limit is {MAX_BELIEFS:,.0f}; use fewer runs or trials"
        )
    longest = max(schedules, key=len)
    if (padded := statistics * per_trial * len(longest) * len(schedules)) > MAX_PADDED:
        raise InputError(
            f"a result pads every group to the {len(longest):,} trials of {longest.group!r}, which would take "
            f"{padded:,} numbers, and the limit is {MAX_PADDED:,.0f}; give the long groups a design of their own"
        )


def learner_key(seed: int, group: int, run: int = 1) -> Array:
    return keys(stream(seed, "learner", group, run))


def run_groups(learner: Learner, parameters: Values, orders: Orders, seed: int) -> list[dict[str, Any]]:
    """For each group, the learner's beliefs (run, trial, ...)."""
    found = []
    with _progress(learner, orders) as done:
        for group, schedules in enumerate(zip(*orders, strict=True)):
            run_keys = np.stack([learner_key(seed, group, run) for run in range(1, len(orders) + 1)])
            found.append(streaming.run(learner, parameters, stack([each.trials for each in schedules]), run_keys, done))
    return found


def _progress(learner: Learner, orders: Orders) -> AbstractContextManager[streaming.Done]:
    advice = f"give fewer {argument('runs')}" if len(orders) > 1 else "use fewer trials"
    return progress(learner.name, len(orders) * sum(map(len, orders[0])), "trial", advice)


def measure_runs(
    learner: Learner, parameters: Values, claims: list[Claims], seed: int, first_run: int = 1
) -> tuple[Measures, list[dict[str, Any]]]:
    """The learner's measures (claim, run) in consecutive runs; and for each group, what `run_singly` gave."""
    orders = [each.schedules for each in claims]
    groups = []
    with _progress(learner, orders) as done:
        for group, schedules in enumerate(zip(*orders, strict=True)):
            run_keys = np.stack([learner_key(seed, group, first_run + run) for run in range(len(claims))])
            groups.append(
                streaming.run_singly(learner, parameters, [each.trials for each in schedules], run_keys, done)
            )
    return measure_outputs(claims, groups), groups


def measure_outputs(claims: Iterable[Claims], groups: list[dict[str, Any]]) -> Measures:
    """The measures (claim, run), from each run's claims and each group's outputs (run, trial, ...)."""
    measures = [
        each.measure([own["probability"][run] for own in groups], [own["prediction"][run] for own in groups])
        for run, each in enumerate(claims)
    ]
    return Measures.join(measures)


def across(
    learner: Learner,
    sets: Values,
    schedules: list[Schedule],
    seed: int,
    run: int = 1,
    name: streaming.Names = "probability",
    turn: streaming.Turn = streaming.ONCE,
) -> list[Any]:
    """For each group, the named output (set, trial, ...) of the run that `simulate` would make, for every set."""
    return [
        streaming.run_sets(learner, sets, each.trials, learner_key(seed, group, run), name, turn)
        for group, each in enumerate(schedules)
    ]
