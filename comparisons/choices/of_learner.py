"""What a learner chooses in the runs of a design, at one set of parameters or many."""

from collections.abc import Iterator, Sequence
from math import ceil
from operator import itemgetter
from typing import Literal

import jax
import numpy as np

from cuewise.comparisons.choices.runs import Runs, as_bytes
from cuewise.comparisons.notices import Notice, about_fast_paths
from cuewise.comparisons.progress import progress
from cuewise.comparisons.space import ParameterSpace
from cuewise.generative import limits
from cuewise.generative.errors import argument
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Schedule, Trials, stack
from cuewise.inference import runner
from cuewise.inference.jax_helpers import power_of_two_above
from cuewise.inference.learner import Learner
from cuewise.inference.validation import RAISED, refuse_diverged

SHORTEST = 32  # trials, after padding
PADDED_WIDTH = 32
MOST_SINGLY = 200_000  # trials over all runs, beyond which compiling a wide batch pays
MEMORY_SHARE = 0.02  # for the choices at the points that are held at once
NOT_FINITE = "its predictions are not finite"

type Choices = list[runner.Outputs]
"""For each group, the "probability" and "prediction" (..., run, trial, outcome), of a learner or of a posterior."""

type Batching = Literal["wide", "singly", "padded"]
"""How to trade compiling against running.

"wide" is quickest for very many runs of one design. "singly" compiles only what one run needs, unless the runs have
over MOST_SINGLY trials. "padded" gives every design one of a few shapes, for a caller that meets dozens.
"""


def learner_choices(
    learner: Learner,
    values: Values,
    runs: Runs,
    numbers: range,
    batching: Batching = "wide",
    names: tuple[str, ...] | None = runner.CHOICES,
    shown: bool = False,
) -> Choices:
    """Run the learner through each group of a design. Nothing is refused: a run in which it diverges gives NaN.

    Args:
        learner: The learner.
        values: Its parameters. One that varies is an array (set, 1) or (set, run), and the outputs then have that axis.
        runs: The design's runs.
        numbers: Which of them.
        batching: How to batch them.
        names: The outputs to keep, or None for all the learner's beliefs.
        shown: Whether to show progress.
    """
    advice = f"give fewer {argument('runs')}" if len(numbers) > 1 else "use fewer trials"
    lengths = [len(each) for each in runs[numbers[0]]]
    padded_length = _padded_length(learner, values, runs[numbers[0]]) if batching == "padded" else 0
    may_share = not learner.random and all(np.shape(value)[-1:] in ((), (1,)) for value in values.values())
    found = []
    with progress(learner.name, len(numbers) * sum(lengths), "trial", advice, shown) as done:
        for group, length in enumerate(lengths):
            sequences = [runs[number][group].trials for number in numbers]
            distinct, source = _distinct(sequences) if may_share else (np.arange(len(numbers)), slice(None))
            trials = stack([sequences[place] for place in distinct], padded_length)
            keys = np.stack([runs.key(group, numbers[place]) for place in distinct])
            width = _width(learner, batching, len(distinct) * length)
            outputs = runner.run(learner, values, trials, keys, names, width, done)
            sets = [slice(None)] if outputs["probability"].ndim == 4 else []
            found.append(jax.tree.map(itemgetter((*sets, source, slice(length))), outputs))
            done(length * (len(numbers) - len(distinct)))
    return found


def _distinct(sequences: list[Trials]) -> tuple[Array, Array]:
    """The places of those that differ, and which of those each sequence is. In many designs, most runs are alike."""
    first_with: dict[bytes, int] = {}
    firsts = [first_with.setdefault(as_bytes(trials), place) for place, trials in enumerate(sequences)]
    return np.unique(firsts, return_inverse=True)


def _padded_length(learner: Learner, values: Values, groups: Sequence[Schedule]) -> int:
    """The length to which the groups are padded; or 0, if the spare trials would cost more than another program."""
    sizes = max(groups, key=len).trials.sizes
    if runner.state_bytes(learner, values, sizes) > runner.LARGE_STATE:
        return 0
    return max(SHORTEST, power_of_two_above(sizes.trials))


def _width(learner: Learner, batching: Batching, trials: int) -> int | None:
    """The `width` for `runner.run`, where the runs have this many `trials` in all."""
    if batching == "padded":  # a particle filter is wide already, and would pay in full for a batch's spare rows
        return 1 if learner.random else PADDED_WIDTH
    return 1 if batching == "singly" and trials <= MOST_SINGLY else None


def choices_at_points(
    space: ParameterSpace,
    points: Array,
    runs: Runs,
    numbers: range,
    batching: Batching = "wide",
    names: tuple[str, ...] = runner.CHOICES,
) -> Iterator[Choices]:
    """The learner's choices (point, run, trial, outcome) at many points of its space, as many at a time as fit.

    `points` lie in the unit cube. They are (point, parameter), or (point, run, parameter) if they differ between runs.
    The other arguments are those of `learner_choices`.
    """
    by_run = points if points.ndim == 3 else points[:, None]
    held = len(names) * len(numbers) * sum(each.trials.possible.size for each in runs[1])
    for part in np.array_split(by_run, ceil(len(points) / max(limits.room(held, MEMORY_SHARE), 1))):
        choices = learner_choices(space.learner, space.at(part), runs, numbers, batching, names)
        # Without a free parameter, nothing has given the outputs an axis for the points.
        yield choices if space.free else jax.tree.map(lambda *each: np.stack(each), *[choices] * len(part))


def learner_beliefs(learner: Learner, values: Values, runs: Runs, count: int) -> Choices:
    """All that the learner believes in the first `count` runs. It is refused if it cannot take them, or diverges."""
    numbers = range(1, count + 1)
    refuse_trials(learner, values, runs, numbers)
    found = learner_choices(learner, values, runs, numbers, "singly", names=None, shown=True)
    for outputs in found:
        refuse_diverged(learner, values, outputs)
    return found


def refuse_trials(learner: Learner, values: Values, runs: Runs, numbers: range) -> None:
    """Raise the learner's own refusal of any of these runs, since chance outcomes make one unlike another."""
    for schedules in dict.fromkeys(runs[number] for number in numbers):
        for schedule in schedules:
            learner.check(values, schedule.trials)


def about_learner(learner: Learner, choices: Choices) -> Iterator[Notice]:
    """The cautions that the learner raised in any of these runs, and whether it diverged."""
    for name, text in learner.cautions.items():
        trials = np.concatenate([outputs[RAISED][name].nonzero()[-1] for outputs in choices])
        if len(trials):
            yield Notice(text, name, f"{learner.name}, from trial {trials.min() + 1}")
    diverged = np.any([~np.isfinite(outputs["probability"]).all((1, 2)) for outputs in choices], 0)
    if diverged.any():
        yield Notice(
            f"the predictions of {learner.name} are not finite in {diverged.sum():,} of {len(diverged):,} runs, first "
            f"in run {diverged.argmax() + 1}, so the claims that rest on them have no size",
            NOT_FINITE,
        )
    yield from about_fast_paths(learner)
