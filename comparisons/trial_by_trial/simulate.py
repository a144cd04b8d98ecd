"""`simulate`: run a learner through a design."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cuewise.comparisons import reserved_names
from cuewise.comparisons.datasets import belief_array, describe, join_groups, moments
from cuewise.comparisons.reports.result import design_inputs
from cuewise.comparisons.runs import check_request, measure_outputs, run_groups
from cuewise.comparisons.trial_by_trial.learner_runs import LearnerRuns
from cuewise.comparisons.trial_by_trial.simulation_result import Simulation
from cuewise.comparisons.verdicts import rules
from cuewise.comparisons.verdicts.claim_sizes import Claims, Measures, claims_of_effects, mean_sizes
from cuewise.comparisons.verdicts.verdict_cautions import about_learning
from cuewise.generative.arguments import names
from cuewise.generative.designs.design import Design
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
    schedules = design.schedules(order, seed)
    check_request(design, schedules, learner, values, learner.quantities, reserved_names.SIMULATE, plot_cues, kept)
    orders = [design.schedules(order, seed, run) for run in range(1, kept + 1)]
    beliefs = run_groups(learner, values, orders, seed)

    groups = {}
    for own, found in zip(zip(*orders, strict=True), beliefs, strict=True):
        first = own[0]
        leading = ("run", "trial")
        data = xr.concat([describe(each) for each in own], pd.RangeIndex(1, kept + 1, name="run"))
        for name in (PREDICTION.name, "probability"):
            data[name] = xr.DataArray(found[name], dims=(*leading, "outcome")).where(data["possible"])
        for each in learner.quantities:
            data[each.name] = belief_array(each, first, leading, **moments(found[each.name])._asdict())
        groups[first.group] = data

    cautions = [*about_learning(learner.name, schedules, [each["prediction"][0] for each in beliefs])]
    if runs is None and design.effects:
        judged = LearnerRuns.until_decided(design, learner, values, order, seed)
        measures = judged.measures
        cautions += judged.cautions()
    else:
        measures = measure_outputs((Claims(design, each) for each in orders), beliefs)
        cautions += streaming.cautions(learner, beliefs)

    inputs = design_inputs(design) | {"learner": learner.name, "parameters": values, "order": order}
    inputs |= {"runs": measures.size.shape[-1], "plot_cues": plot_cues}
    return Simulation.build(inputs, seed, join_groups(groups), {"effects": list(_rows(design, measures))}, cautions)


def _rows(design: Design, measures: Measures) -> Iterator[dict[str, Any]]:
    """The rows of `effects.csv`."""
    runs = measures.size.shape[-1]
    sizes = mean_sizes(measures)
    for effect, claims in zip(design.effects, claims_of_effects(design).values(), strict=True):
        whole = rules.together(map(rules.presence, sizes[claims]))
        for claim, size, by_run in zip(effect.claims, sizes[claims], measures.size[claims], strict=True):
            sd = by_run.std(ddof=1) if runs > 1 else np.nan
            yield {
                "effect": effect.name,
                "claim": claim.text,
                "size": size.mean,
                "sd": sd,
                "se": sd / np.sqrt(runs),
                "presence": rules.presence(size),
                "effect_presence": whole,
            }
