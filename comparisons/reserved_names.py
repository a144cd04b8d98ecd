"""A learner's own names, set beside those of a result. One that would mislabel a number is refused."""

from collections.abc import Iterable, Sequence
from typing import Any

from cuewise.generative.errors import InputError
from cuewise.generative.trials import Schedule
from cuewise.inference.quantities import CUE, OUTCOME, Quantity
from cuewise.inference.validation import plain_errors

BOTH = ("group", "trial", "statistic", "stage", "cues", "possible", "feedback", "probability", "batch")
SIMULATE = (*BOTH, "run", "prediction")
_COMPARE = (*BOTH, "streaming", "mcse", "identified", "trusted", "rhat", "ess", "draws", "compared")
COMPARE = (*_COMPARE, "streaming_prediction", "batch_prediction")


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
