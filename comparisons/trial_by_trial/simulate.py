"""`simulate`: run a learner through a design."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from cuewise.comparisons import reserved_names
from cuewise.comparisons.datasets import belief_array, describe, join_groups, moments
from cuewise.comparisons.reports.result import design_inputs
from cuewise.comparisons.runs import check_request, run_groups
from cuewise.comparisons.trial_by_trial.simulation_result import Simulation
from cuewise.comparisons.verdicts.verdict_cautions import about_learning
from cuewise.generative.arguments import names
from cuewise.generative.designs.effects import claim_size
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.readers.load_design import DesignSource, load_design
from cuewise.generative.seeds import DEFAULT_SEED
from cuewise.inference import streaming
from cuewise.inference.learner import Learner
from cuewise.inference.quantities import PREDICTION
from cuewise.inference.registry import DEFAULT_LEARNER, find_learner

RUNS = Parameter("runs", 1, "how many orders to run", "[1, 100000]")


def simulate(
    design: DesignSource,
    learner: str | Learner = DEFAULT_LEARNER,
    *,
    parameters: Values | None = None,
    order: str = "shuffled",
    seed: int = DEFAULT_SEED,
    runs: int = 1,
    plot_cues: Sequence[str] | None = None,
) -> Simulation:
    """Run `learner` through `design`, in `runs` orders.

    >>> simulate("value", order="listed").effects["size"].round(2).tolist()
    [0.33, 0.33]

    Args:
        design: A built-in name, a file, a DataFrame of trials or a Design.
        learner: A built-in name, "my_file.py:name" or a Learner.
        parameters: Values that replace the defaults, by name.
        order: "shuffled" or "listed".
        seed: Fixes the orders, chance outcomes and the learner's own randomness.
        runs: How many orders to run.
        plot_cues: The cues that the report draws.

    Returns:
        What the learner believed and chose before the feedback of each trial, and the size of each claim.

    Raises:
        InputError: If an argument is not valid, or the learner cannot take the design.
    """
    design = load_design(design)
    learner = find_learner(learner)
    runs = int(RUNS.read(runs))
    plot_cues = names("plot_cues", plot_cues)
    values = learner.values(parameters)
    schedules = design.schedules(order, seed)
    check_request(design, schedules, learner, values, learner.quantities, reserved_names.SIMULATE, plot_cues, runs)
    orders = [design.schedules(order, seed, run) for run in range(1, runs + 1)]
    beliefs = run_groups(learner, values, orders, seed)

    groups = {}
    for own, found in zip(zip(*orders, strict=True), beliefs, strict=True):
        first = own[0]
        leading = ("run", "trial")
        data = xr.concat([describe(each) for each in own], pd.RangeIndex(1, runs + 1, name="run"))
        for name in (PREDICTION.name, "probability"):
            data[name] = xr.DataArray(found[name], dims=(*leading, "outcome")).where(data["possible"])
        for each in learner.quantities:
            data[each.name] = belief_array(each, first, leading, **moments(found[each.name])._asdict())
        groups[first.group] = data

    effects = []
    for effect in design.effects:
        for claim in effect.claims:
            contrasts = [np.stack(each) for each in zip(*map(claim.contrast, orders), strict=True)]
            offsets = np.array([claim.offset(each) for each in orders])
            sizes = claim_size(contrasts, [found["probability"] for found in beliefs], offsets)
            spread = sizes.std(ddof=1) if runs > 1 else None
            effects.append({"effect": effect.name, "claim": claim.text, "size": sizes.mean(), "sd": spread})

    inputs = design_inputs(design) | {"learner": learner.name, "parameters": values, "order": order, "runs": runs}
    cautions = [*about_learning(learner.name, schedules, [each["prediction"][0] for each in beliefs])]
    cautions += streaming.cautions(learner, beliefs)
    return Simulation.build(
        inputs | {"plot_cues": plot_cues}, seed, join_groups(groups), {"effects": effects}, cautions
    )
