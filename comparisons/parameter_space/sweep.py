"""`sweep`, which is `cuewise map`: the comparison on a grid of parameters, to find where the approximation holds."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from cuewise.comparisons import ranges
from cuewise.comparisons.parallel.tasks import spread
from cuewise.comparisons.parameter_space.sweep_result import CELL_COLUMNS, Sweep
from cuewise.comparisons.plots.run_sizes import QUANTILES
from cuewise.comparisons.reports.result import design_inputs
from cuewise.comparisons.reserved_names import refuse_taken
from cuewise.comparisons.trial_by_trial.adaptive_sampling import References
from cuewise.comparisons.trial_by_trial.draw_budget import Sampling
from cuewise.comparisons.trial_by_trial.learner_runs import LearnerRuns, run_budget
from cuewise.comparisons.trial_by_trial.posterior_runs import draw_until_decided
from cuewise.comparisons.verdicts import verdict_cautions
from cuewise.comparisons.verdicts.claim_sizes import COLUMNS, RUN_COLUMNS, Judgement
from cuewise.comparisons.verdicts.rules import MARGIN
from cuewise.generative.arguments import by_name
from cuewise.generative.designs.design import Design
from cuewise.generative.errors import InputError, argument
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.readers.load_design import DesignSource, load_design
from cuewise.generative.seeds import DEFAULT_SEED
from cuewise.inference import streaming
from cuewise.inference.jax_helpers import one_at_a_time
from cuewise.inference.learner import Learner
from cuewise.inference.reference.sampler_choice import applicable
from cuewise.inference.registry import DEFAULT_LEARNER, find_learner

POINTS = Parameter("points", 5, "values along each parameter", "[2, 1000]")
DEFAULT_POINTS = {1: 9, 2: 5}  # by the number of parameters; beyond these, 3
MAX_CELLS = 10_000


def sweep(
    design: DesignSource,
    learner: str | Learner = DEFAULT_LEARNER,
    *,
    vary: ranges.Ranges,
    points: int | None = None,
    parameters: Values | None = None,
    order: str = "shuffled",
    seed: int = DEFAULT_SEED,
    runs: int | None = None,
    sampler: str = "auto",
    draws: int | None = None,
    margin: float = MARGIN,
    target_mcse: float | None = None,
    max_draws: int | None = None,
    scheduler: str | None = None,
    resume: str | os.PathLike | None = None,
) -> Sweep:
    """Run `compare` in every cell of a grid of parameters.

    Every cell has the same orders and seed, so `compare` at a cell's parameters gives that cell. The arguments that
    are not listed here are those of `compare`.

    Args:
        vary: The ranges, as {name: (low, high)}. One whose ends differ twentyfold or more is spaced on a log scale.
        points: The number of values along each range: by default 9 for one range, 5 for two, and 3 beyond.
        scheduler: The address of a dask cluster, over which to spread the cells.
        resume: A folder that keeps finished cells, so that an interrupted map can go on.

    Returns:
        The largest gap, and the verdict on each effect, in every cell.

    Raises:
        InputError: If an argument is not valid, the learner has no model, or it or the sampler refuses any cell.
    """
    design = load_design(design)
    learner = find_learner(learner)
    model = learner.required_model
    sampling = Sampling(sampler, draws, margin, target_mcse, max_draws)
    vary = by_name("vary", vary)
    axes = ranges.ranged(learner.name, learner.declared.values(), vary, parameters)
    refuse_taken(learner.name, "parameter", vary, (*CELL_COLUMNS, "row", "effect", "claim", *COLUMNS, *RUN_COLUMNS))
    points = DEFAULT_POINTS.get(len(axes), 3) if points is None else int(POINTS.read(points))
    if not axes or points ** len(axes) > MAX_CELLS:
        raise InputError(f"a map needs at least one range in {argument('vary')}, and at most {MAX_CELLS:,} cells")
    coords = {each.name: [float(f"{each.from_unit(at):.12g}") for at in np.linspace(0, 1, points)] for each in axes}
    grid = pd.MultiIndex.from_product(list(coords.values()), names=list(coords)).to_frame(index=False)
    values = learner.values(parameters, with_model=True)
    run_budget(design, learner, values, order, runs)
    sequences = [each.trials for each in design.schedules(order, seed)]
    settings = [values | row for row in grid.to_dict("records")]
    for setting in settings:  # so that no cell is refused after an hour's work
        applicable(model, sampler, setting, sequences)
        for trials in sequences:
            learner.check(setting, trials)

    cells = [_Cell(design, learner, setting, sampling, order, seed, runs) for setting in settings]
    advice = f"give fewer {argument('points')}"
    found = spread(_compare, cells, scheduler=scheduler, resume=resume, label="map", advice=advice)

    data = _labelled(found, coords)
    counts = Counter(message for cell in found for message in cell["warnings"])
    cautions = [f"in {count} of {len(cells)} cells, {message}" for message, count in counts.items()]
    cautions += [caution for cell in found for caution in cell["cautions"]]
    inputs = {
        **design_inputs(design),
        "learner": learner.name,
        "model": model.name,
        "order": order,
        "runs": max(cell["runs"] for cell in found),
        "parameters": {name: value for name, value in values.items() if name not in coords},
        "varied": ranges.in_words(axes),
        "points": points,
        **asdict(sampling),
    }
    results = {"cells": len(cells), "trusted_cells": data["trusted"].values.sum()}
    results["checked"] = list(dict.fromkeys(cell["checked"] for cell in found))
    companions = {"runs": _quantiles(found, data, coords)} if inputs["runs"] > 1 else {}
    return replace(Sweep.build(inputs, seed, data, results, cautions), companions=companions)


class _Cell(NamedTuple):
    design: Design
    learner: Learner
    parameters: Values
    sampling: Sampling
    order: str
    seed: int
    runs: int | None


@one_at_a_time
def _compare(cell: _Cell) -> dict[str, Any]:
    design, learner, values, sampling, order, seed, asked = cell
    runs = LearnerRuns.until_decided(design, learner, values, order, seed, asked, sampling.margin)
    references = References(design, runs.claims[:1], learner, values, sampling, seed)
    runs = draw_until_decided(references, runs, in_all=asked is not None, shown=False)
    judgement = references.judge(runs.measures)
    return {
        "max_gap": references.max_gap([each["probability"][0] for each in runs.outputs]),
        "trusted": not references.faults(),
        "max_mcse": max(summary.mcse.max() for _, summary in references.summaries()),
        "effects": judgement.rows(),
        "runs": runs.count,
        "streaming": np.quantile(judgement.streaming.size, QUANTILES, axis=1),
        "batch": np.quantile(judgement.batch.size, QUANTILES, axis=1),
        "warnings": [*_reference_warnings(references, judgement), *_learner_warnings(runs, judgement)],
        "cautions": references.chosen.cautions,
        "checked": references.chosen.checked,
    }


def _reference_warnings(references: References, judgement: Judgement) -> Iterator[str]:
    """These and the learner's name no number, so that the cells that have them can be counted."""
    more = "target_mcse" if references.budget.capped_by_memory else "max_draws"
    for fault in references.faults():
        yield f"the reference is untrusted, for {fault}; try a larger {argument(more)}"
    if not judgement.identified.all():
        yield "the data do not identify a prediction that a verdict rests on; see the column `identified`"
    if any(map(verdict_cautions.is_limited, judgement.rows())):
        yield "a claim's probabilities are at a floor or ceiling; see the column `limit`"


def _learner_warnings(runs: LearnerRuns, judgement: Judgement) -> Iterator[str]:
    if not all(np.isfinite(each["probability"]).all() for each in runs.outputs):
        yield "the learner's predictions are not finite"
    if runs.count == 1 and runs.design.effects:
        order = verdict_cautions.order_in_words(runs.order, runs.seed)
        advice = verdict_cautions.how_to_judge_the_mean(runs.order)
        for name in verdict_cautions.fragile(judgement, runs.in_other_orders()):
            yield f"the verdict on “{name}” holds for {order}, but not for others. {advice}"
    for name in streaming.raised(runs.learner, runs.outputs):
        yield runs.learner.cautions[name]
    first_run = [each["prediction"][0] for each in runs.outputs]
    if any(verdict_cautions.about_learning(runs.learner.name, runs.claims[0].schedules, first_run)):
        yield "the learner never learned the training trials of some stage"


def _labelled(found: list[dict[str, Any]], coords: dict[str, list[float]]) -> xr.Dataset:
    shape = tuple(map(len, coords.values()))
    claims = found[0]["effects"]
    data = xr.Dataset(coords=coords)
    for name in CELL_COLUMNS:
        data[name] = (list(coords), np.reshape([cell[name] for cell in found], shape))
    for name in ("effect", "claim"):
        data[name] = ("row", np.array([row[name] for row in claims], str))
    for name in COLUMNS + [name for name in RUN_COLUMNS if claims and name in claims[0]]:
        column = [[row[name] for row in cell["effects"]] for cell in found]
        data[name] = ([*coords, "row"], np.reshape(column, (*shape, len(claims))))
    return data


def _quantiles(found: list[dict[str, Any]], data: xr.Dataset, coords: dict[str, list[float]]) -> xr.Dataset:
    """The spread of each claim's size over runs, in each cell."""
    shape = (*map(len, coords.values()), len(QUANTILES), -1)
    dims = [*coords, "quantile", "row"]
    sides = {side: (dims, np.reshape([cell[side] for cell in found], shape)) for side in ("streaming", "batch")}
    return xr.Dataset(sides | {"claim": data["claim"]}, coords | {"quantile": QUANTILES})
