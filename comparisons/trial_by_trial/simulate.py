"""`simulate`: run a learner through a design."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr

from cuewise.comparisons import result_checks
from cuewise.comparisons.choices.of_learner import about_learner, learner_beliefs
from cuewise.comparisons.choices.runs import Runs
from cuewise.comparisons.datasets import belief_array, describe, join_groups, moments
from cuewise.comparisons.reports.result import design_inputs
from cuewise.comparisons.trial_by_trial.simulation_result import Simulation
from cuewise.comparisons.verdicts import rules
from cuewise.comparisons.verdicts.claim_sizes import Claims, Measured
from cuewise.comparisons.verdicts.judgement import Judgement
from cuewise.comparisons.verdicts.learner_runs import run_learner
from cuewise.comparisons.verdicts.run_budget import run_budget
from cuewise.comparisons.verdicts.training import about_training
from cuewise.generative.arguments import names
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.provenance import records_call
from cuewise.generative.readers.load_design import DesignSource, load_design
from cuewise.generative.seeds import DEFAULT_SEED
from cuewise.generative.trials import Schedule
from cuewise.inference.learner import Learner
from cuewise.inference.quantities import PREDICTION
from cuewise.inference.registry import DEFAULT_LEARNER, find_learner
from cuewise.inference.runner import Outputs

RUNS = Parameter("runs", 1, "how many orders to run", "[1, 100000]")


@records_call
def simulate(
    design: DesignSource,
    learner: str | Learner = DEFAULT_LEARNER,
    *,
    parameters: Values | None = None,
    order: str = "shuffled",
    seed: int = DEFAULT_SEED,
    runs: int | None = None,
    plot_cues: Sequence[str] | None = None,
) -> Simulation:
    """Run `learner` through `design`, and say which of its effects the learner shows.

    >>> simulate("value", order="listed").effects["size"].round(2).tolist()
    [0.33, 0.33]

    Args:
        design: A built-in name, a file, a DataFrame of trials or a Design.
        learner: A built-in name, "my_file.py:name" or a Learner.
        parameters: Values that replace the defaults, by name.
        order: "shuffled" or "listed".
        seed: Fixes the orders, chance outcomes and the learner's own randomness.
        runs: How many orders to run and keep. By default, claims are sized over enough orders to decide them, and
            only run 1 is kept.
        plot_cues: The cues that the report draws.

    Returns:
        What the learner believed and chose before the feedback of each trial, and the size of each claim.

    Raises:
        InputError: If an argument is not valid, or the learner cannot take the design.
    """
    design = load_design(design)
    learner = find_learner(learner)
    kept = 1 if runs is None else int(RUNS.read(runs))
    plot_cues = names("plot_cues", plot_cues)
    values = learner.values(parameters)
    orders = Runs(design, order, seed)
    result_checks.check_request(orders, learner, values, learner.quantities, result_checks.SIMULATE, plot_cues, kept)
    beliefs = learner_beliefs(learner, values, orders, kept)

    claims = Claims(orders)
    numbers = range(1, kept + 1)
    if runs is None and design.effects:
        measured = run_learner(learner, values, claims, run_budget(learner, values, orders, None)).measured()
    else:
        notices = (*about_learner(learner, beliefs), *about_training(learner.name, orders[1], beliefs))
        measured = Measured(claims.measure(beliefs, numbers), notices)

    groups = {
        name: _labelled(learner, [orders[number][group] for number in numbers], beliefs[group])
        for group, name in enumerate(design.groups)
    }
    inputs = design_inputs(design) | {"learner": learner.name, "parameters": values, "order": order}
    inputs |= {"runs": measured.runs, "plot_cues": plot_cues}
    results = {"effects": list(_rows(Judgement(design, measured)))}
    return Simulation.build(inputs, seed, join_groups(groups), results, measured.notices, learners=[learner])


def _labelled(learner: Learner, by_run: list[Schedule], beliefs: Outputs) -> xr.Dataset:
    """One group's beliefs, beside its trials."""
    leading = ("run", "trial")
    data = describe(by_run)
    choices = {
        name: ((*leading, "outcome"), np.where(data["possible"].values, beliefs[name], np.nan))
        for name in (PREDICTION.name, "probability")
    }
    quantities = {
        each.name: belief_array(each, by_run[0], leading, **moments(beliefs[each.name])._asdict())
        for each in learner.quantities
    }
    return data.assign(choices | quantities)


def _rows(judgement: Judgement) -> Iterator[dict[str, Any]]:
    """The rows of `effects.csv`."""
    for claim in judgement.claims():
        shown = claim.learner
        whole = rules.together(each.learner.presence for each in judgement.claims(claim.effect))
        row = {"effect": claim.effect, "claim": claim.text, "size": shown.size, "sd": shown.sd, "se": shown.se}
        yield row | {"presence": shown.presence, "effect_presence": whole}
