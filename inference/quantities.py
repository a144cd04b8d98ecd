"""The things that learners and references hold beliefs about, and how their axes are labelled."""

from collections.abc import Callable, Iterable, Sequence
from math import prod
from typing import Any, Literal, NamedTuple

from cuewise.generative.trials import Schedule


class Axis(NamedTuple):
    """One dimension of a quantity. `labels(schedule)` lists its places; a schedule has `cues` and `outcomes`."""

    name: str
    labels: Callable[[Schedule], Sequence[Any]]


class Quantity(NamedTuple):
    """A row type of `beliefs.csv`. A learner's belief and a model's site of this name are compared."""

    name: str
    axes: tuple[Axis, ...]  # at one trial
    title: str
    # "positive" is diagnosed on a log scale; "probability" is the mean of an indicator, so it has no band.
    kind: Literal["real", "positive", "probability"] = "real"
    # How it is drawn: as "lines" or a "raster" over trials, or as a heat map at the "final" trial. A "record" is
    # what the learner did with the previous trial's feedback, and is drawn at that trial.
    view: Literal["lines", "raster", "final", "record"] = "lines"


def shape_of(quantity: Quantity, schedule: Schedule) -> tuple[int, ...]:
    """Its shape at one trial."""
    return tuple(len(axis.labels(schedule)) for axis in quantity.axes)


def size_of(quantities: Iterable[Quantity], schedule: Schedule) -> int:
    """How many values they have at one trial, in all."""
    return sum(prod(shape_of(each, schedule)) for each in quantities)


CUE = Axis("cue", lambda schedule: schedule.cues)
OUTCOME = Axis("outcome", lambda schedule: schedule.outcomes)

PREDICTION = Quantity("prediction", (OUTCOME,), "Prediction")
WEIGHT = Quantity("weight", (CUE, OUTCOME), "Weight")
ATTENTION = Quantity("attention", (CUE,), "Attention (τ²)", "positive")
