"""Which trials to compare: those that were named, or the most telling ones of a very long sequence."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from cuewise.generative.arguments import several
from cuewise.generative.errors import InputError, argument
from cuewise.generative.trials import Array, Schedule

MOST_TRIALS = 10_000  # in a sequence that is compared in full by default
FIRST_TRIALS = 100  # of a longer one, all of which are compared, as beliefs change fastest there
NOVEL_TRIALS = 300  # as they do after anything new
LATER_TRIALS = 500  # about how many of the rest are compared
EFFECTS = "effects"


def named(at: Iterable[int] | int | str, schedules: list[Schedule], has_effects: bool) -> list[Array]:
    """Each group's indices of the trials in `at`, which count from 1."""
    longest = max(map(len, schedules))
    numbers = set()
    for number in () if isinstance(at, str) and at == EFFECTS else several("at", at):
        if not isinstance(number, int | np.integer) or not 1 <= number <= longest:
            raise InputError(f"{argument('at')}: there is no trial {number!r}; trials count from 1 to {longest}")
        numbers.add(number)
    if not numbers and not has_effects:
        raise InputError(
            f"{argument('at')} names no trial, and the design has no effects whose trials could be compared"
        )
    return [np.array([number - 1 for number in sorted(numbers) if number <= len(each)], int) for each in schedules]


def thinned(schedules: list[Schedule]) -> tuple[list[Array], str]:
    """Each group's indices of the trials to compare in a very long design, and the caution that names them."""
    longest = max(map(len, schedules))
    step = longest // LATER_TRIALS
    regular = np.r_[:FIRST_TRIALS, step - 1 : longest : step]
    caution = (
        f"of {longest:,} trials, only the first {FIRST_TRIALS}, each multiple of {step}, the last, the first showings "
        "of each type in each stage, and those of the effects were compared; "
        f"name others, or all, with {argument('at')}"
    )
    return [np.unique(np.r_[regular[regular < len(each)], _novel(each), len(each) - 1]) for each in schedules], caution


def _novel(schedule: Schedule) -> Array:
    """The trials whose type, with its outcomes, had been shown least often before in their stage."""
    types = pd.DataFrame(np.hstack(schedule.trials)).assign(stage=schedule.stages)
    showing = types.groupby(list(types)).cumcount()
    return np.argsort(showing.to_numpy(), kind="stable")[:NOVEL_TRIALS]
