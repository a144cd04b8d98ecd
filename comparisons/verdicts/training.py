"""Whether a learner learned its training at all. If it did not, its tests may say little."""

from collections.abc import Iterator, Sequence

import numpy as np

from cuewise.comparisons.choices.of_learner import Choices
from cuewise.comparisons.notices import Notice
from cuewise.generative.designs.design import EVERYONE
from cuewise.generative.trials import Array, Schedule

REPEATS = 4  # of a type of trial, after which something should have been learned about it
LEARNED = 0.1  # the least share of the difference between outcomes that predictions should show


def unlearned(schedule: Schedule, prediction: Array) -> dict[str, Array]:
    """For each stage that has something to learn, whether predictions (..., trial, outcome) failed to learn it.

    The test is the last showing of each type of trial that was repeated with one outcome. Predictions should then be
    higher for the outcomes that come than for those that do not.
    """
    trials = schedule.trials
    found = {}
    showings: dict[str, dict[str, list[int]]] = {}
    for index in np.flatnonzero(trials.feedback.any(1)).tolist():
        showings.setdefault(schedule.stages[index], {}).setdefault(schedule.labels[index], []).append(index)
    for stage, types in showings.items():
        last = [at[-1] for at in types.values() if len(at) >= REPEATS and not np.ptp(trials.outcomes[at], axis=0).any()]
        came = trials.outcomes[last] * trials.feedback[last]
        if came.any():
            stayed_away = trials.feedback[last] & (came == 0)
            baseline = (prediction[..., last, :] * stayed_away).sum((-2, -1)) / max(stayed_away.sum(), 1)
            above = prediction[..., last, :] - baseline[..., None, None]
            found[stage] = (above * came).sum((-2, -1)) / (came**2).sum() < LEARNED
    return found


def about_training(learner: str, schedules: Sequence[Schedule], choices: Choices) -> Iterator[Notice]:
    """A notice for each group that has such a stage in run 1, whose `schedules` these are."""
    for schedule, outputs in zip(schedules, choices, strict=True):
        if stages := [
            f"“{stage}”" for stage, failed in unlearned(schedule, outputs["prediction"][0]).items() if failed
        ]:
            group = f" of group {schedule.group}" if schedule.group != EVERYONE else ""
            yield Notice(
                f"{learner} never learned the training trials of stage {', '.join(stages)}{group}: at the end, it "
                "hardly predicts the outcomes that come more than those that do not. So its tests may say little",
                "training not learned",
            )
