"""How many runs a verdict may take. A budget is a count and not a time, so that a seed gives one result anywhere."""

from typing import NamedTuple

import numpy as np

from cuewise.comparisons.choices.runs import Runs
from cuewise.comparisons.verdicts.claim_sizes import ENOUGH_RUNS, FEWEST_RUNS
from cuewise.generative import limits
from cuewise.generative.errors import InputError, argument
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Trials
from cuewise.inference.learner import Learner
from cuewise.inference.model import Model
from cuewise.inference.runner import LARGE_STATE, state_bytes

RUNS = Parameter("runs", 1, "how many orders to judge", "[1, 10000]")
GROWTH = 4  # times the runs so far, while a claim is undecided
MOST_RUNS = GROWTH**2 * ENOUGH_RUNS
MOST_TRIALS = 2e6  # over all runs
STATE_BYTES = 10_000  # a trial counts once for each such part of the learner's state
HIGH_COST = 100  # and at least this often, if the learner is costly or random, as a particle filter is

# A table of many learners by many designs begins with fewer runs for what costs more:
COSTLY_RUNS = 40  # a costly or random learner, or one with a state of over a megabyte
EXACT_RUNS = 100  # a posterior in closed form
SAMPLED_RUNS = 12  # a posterior by MCMC


class RunBudget(NamedTuple):
    """The runs to begin with, and the most to make."""

    first: int
    most: int


def run_budget(learner: Learner, values: Values, runs: Runs, asked: int | None) -> RunBudget:
    """The budget for one learner on one design: the runs that were `asked` for, or else what is affordable."""
    design = runs.design
    if asked is None:
        is_needed = design.effects and (learner.random or runs.differ)
        return affordable(learner, values, runs) if is_needed else RunBudget(1, 1)
    count = int(RUNS.read(asked))
    if count > 1 and not design.effects:
        raise InputError(f"{argument('runs')} judges a design's effects over orders, and {design.name} has no effects")
    limits.check(
        count * runs.cells, limits.CELLS, "cells (runs times trials times cues and outcomes)", argument("runs")
    )
    return RunBudget(count, count)


def affordable(learner: Learner, values: Values, runs: Runs) -> RunBudget:
    state = state_bytes(learner, values, max(runs[1], key=len).trials.sizes)
    cost = sum(map(len, runs[1])) * max(state / STATE_BYTES, HIGH_COST if learner.random or learner.costly else 1)
    fits_in_memory = max(limits.CELLS // runs.cells, 2)
    most = min(int(np.clip(MOST_TRIALS / cost, FEWEST_RUNS, MOST_RUNS)), fits_in_memory)
    return RunBudget(min(max(most // GROWTH**2, FEWEST_RUNS), most), most)


def is_costly(learner: Learner, values: Values, trials: Trials) -> bool:
    """Whether a table gives the learner COSTLY_RUNS. One that refuses the trials costs nothing."""
    try:
        learner.check(values, trials)
    except InputError:
        return False
    return learner.random or learner.costly or state_bytes(learner, values, trials.sizes) > LARGE_STATE


def is_exact(model: Model) -> bool:
    """Whether the model's posterior has a closed form."""
    return [each.name for each in model.samplers[:1]] == ["exact"]


def posterior_runs(model: Model) -> int:
    """The runs with which a table begins for this model's posterior."""
    return EXACT_RUNS if is_exact(model) else SAMPLED_RUNS
