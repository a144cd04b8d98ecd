"""Refusing what a result could not hold: too many beliefs, or a learner's name that would mislabel a number."""

from collections.abc import Iterable, Sequence
from typing import Any

from cuewise.comparisons.choices.of_learner import refuse_trials
from cuewise.comparisons.choices.runs import Runs
from cuewise.generative import limits
from cuewise.generative.designs.notation import refuse_unknown
from cuewise.generative.errors import InputError, argument
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Schedule
from cuewise.inference.learner import Learner
from cuewise.inference.quantities import CUE, OUTCOME, PREDICTION, Quantity, size_of
from cuewise.inference.validation import plain_errors

MAX_BELIEFS = 2e7  # rows of beliefs.csv
BOTH = ("group", "trial", "statistic", "stage", "cues", "possible", "feedback", "probability", "batch")
SIMULATE = (*BOTH, "run", "prediction")
_COMPARE = (*BOTH, "streaming", "mcse", "identified", "trusted", "rhat", "ess", "draws", "compared")
COMPARE = (*_COMPARE, "streaming_prediction", "batch_prediction")


def check_request(
    orders: Runs,
    learner: Learner,
    values: Values,
    quantities: Sequence[Quantity],
    taken: Sequence[str],
    plot_cues: Sequence[str] | None = None,
    runs: int = 1,
    statistics: int = 2,
) -> None:
    """Refuse, before anything is allocated, what the learner cannot run or a result cannot hold.

    Args:
        orders: The design's runs.
        learner: The learner.
        values: Its parameters.
        quantities: The beliefs that the result holds.
        taken: The names that the result uses itself.
        plot_cues: The cues that its report draws.
        runs: How many it keeps.
        statistics: The numbers that it holds for each belief.
    """
    design = orders.design
    schedules = orders[1]
    check_quantities(learner.name, quantities, schedules[0], taken)
    refuse_unknown("cue", plot_cues or (), design.cues, argument("plot_cues"))
    refuse_trials(learner, values, orders, range(1, 2))
    per_trial = runs * size_of((PREDICTION, *quantities), schedules[0])
    rows = per_trial * sum(map(len, schedules))
    if rows > MAX_BELIEFS:
        raise InputError(
            f"the result would have {rows:,} beliefs, and the limit is {MAX_BELIEFS:,.0f}; use fewer runs or trials"
        )
    longest = max(schedules, key=len)
    if (padded := statistics * per_trial * len(longest) * len(schedules)) > limits.room(1):
        raise InputError(
            f"a result pads every group to the {len(longest):,} trials of {longest.group!r}, which would take "
            f"{padded:,} numbers, and the limit is {limits.room(1):,}; give the long groups a design of their own"
        )


def refuse_taken(owner: str, kind: str, names: Iterable[str], taken: Sequence[str]) -> None:
    for name in names:
        if name in taken:
            raise InputError(f"{owner}: rename the {kind} {name!r}, since the result has a {name!r} of its own")


def check_quantities(owner: str, quantities: Sequence[Quantity], schedule: Schedule, taken: Sequence[str]) -> None:
    """Quantities are joined by their names, and axes by theirs, so one name must mean one thing."""
    axes: dict[str, list[Any]] = {each.name: list(each.labels(schedule)) for each in (CUE, OUTCOME)}
    known: dict[str, list[list[Any]]] = {}
    for quantity in quantities:
        place = f"{owner}: the quantity {quantity.name!r}"
        names = [axis.name for axis in quantity.axes]
        refuse_taken(owner, "axis", names, (*taken, "run", "mean", "sd"))
        if len(set(names)) < len(names):
            raise InputError(f'{place} has one axis twice; copy it under a new name, as CUE._replace(name="other_cue")')
        with plain_errors(f"{place} needs axes whose labels are a function of the schedule"):
            labels = [list(axis.labels(schedule)) for axis in quantity.axes]
        for name, own in zip(names, labels, strict=True):
            if not set(own) <= set(axes.setdefault(name, own)):
                raise InputError(f"{place} has other labels on its axis {name!r} than {axes[name]}; rename the axis")
        if known.setdefault(quantity.name, labels) != labels:
            raise InputError(f"{place} must have the same axes, in the same order, in the learner and in its model")
    refuse_taken(owner, "quantity", known, (*taken, *axes))
