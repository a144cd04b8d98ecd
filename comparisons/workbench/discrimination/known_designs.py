"""How the built-in designs do on the search's measure."""

import os
from dataclasses import replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np

from cuewise.comparisons.parallel.tasks import run_tasks
from cuewise.comparisons.workbench.discrimination import gaps
from cuewise.comparisons.workbench.discrimination.accounts import Account, Pair
from cuewise.comparisons.workbench.discrimination.sequences import NO_TEST, of_design
from cuewise.generative.designs.design import Design
from cuewise.generative.designs.stages import total_length
from cuewise.generative.errors import InputError, argument
from cuewise.inference.derived.parts.exact_forms import TAKES_ABSENT_CUES

RUNS = 32
VARIED_RUNS = 4
LENGTH = 128  # sequences are padded to a multiple of this, so that few shapes are compiled
MOST_CUES = 12
MOST_TRIALS = 512  # over all groups
NOT_MEASURED = {"gap": np.nan, "se": np.nan, "test": "", "left_out": ""}  # in a row of `designs.csv`


def measure_known(
    designs: list[Design],
    pair: Pair,
    winner: gaps.Gaps,
    seed: int,
    scheduler: str | None,
    resume: str | os.PathLike | None,
) -> list[dict[str, Any]]:
    """A row for each design, widest gap first. The learner is at the point that was hardest for the `winner`."""
    pair = Pair(_in_few_shapes(pair.learner), _in_few_shapes(pair.rival), pair.vary)
    measure = partial(_measure, pair, winner, seed)
    advice = f"give {argument('built_in', False)}"
    rows = run_tasks(measure, designs, scheduler=scheduler, resume=resume, label="other designs", advice=advice)
    return sorted(rows, key=lambda row: -np.nan_to_num(row["gap"], nan=-1))


def _in_few_shapes(account: Account) -> Account:
    can_pad = account.is_posterior and account.learner.model in TAKES_ABSENT_CUES
    return replace(account, least_cues=MOST_CUES) if can_pad else account


def _measure(pair: Pair, winner: gaps.Gaps, seed: int, design: Design) -> dict[str, Any]:
    lengths = list(map(total_length, design.stages.values()))
    row = {"design": design.name, "is_start": False, "trials": max(lengths)} | NOT_MEASURED
    if reason := _reason_to_leave_out(design, pair, seed):
        return row | {"left_out": reason}

    runs = VARIED_RUNS if pair.vary else RUNS
    sequences, tests = of_design(design, runs, seed, LENGTH * ceil(max(lengths) / LENGTH))
    if (sequences.test == NO_TEST).all():
        return row | {"left_out": "it has no tests"}
    measured = gaps.rough_gaps(pair, sequences, winner.point, winner.best_fit)
    if not np.isfinite(measured.gap[0]):
        return row | {"left_out": "an account raises a warning, or a prediction is not finite"}
    return row | {"gap": measured.gap[0], "se": measured.error[0], "test": tests[measured.test[0]]}


def _reason_to_leave_out(design: Design, pair: Pair, seed: int) -> str | None:
    trials = sum(map(total_length, design.stages.values()))
    if pair.rival.weighted:
        return "the posterior has no quick form; see compare"
    if len(design.cues) > MOST_CUES or trials > MOST_TRIALS:
        return f"it has over {MOST_CUES} cues, or {MOST_TRIALS} trials in all"
    for account in (pair.learner, pair.rival):
        try:
            for schedule in design.schedules("listed", seed):
                account.check(schedule.trials)
        except InputError as refusal:
            return f"{account.name}: {str(refusal).partition('. ')[0]}"
    return None
