"""`sweep`, which is `cuewise map`: the comparison on a grid of parameters, to find where the approximation holds."""

import os
from collections import Counter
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
from cuewise.comparisons.runs import Orders, across, further_orders, judged_orders
from cuewise.comparisons.trial_by_trial.adaptive_sampling import References
from cuewise.comparisons.trial_by_trial.draw_budget import Sampling
from cuewise.comparisons.verdicts import verdict_cautions
from cuewise.comparisons.verdicts.claim_sizes import COLUMNS, RUN_COLUMNS, Claims, Measures
from cuewise.comparisons.verdicts.rules import MARGIN
from cuewise.generative.arguments import by_name
from cuewise.generative.designs.design import Design
from cuewise.generative.errors import InputError, argument
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.readers.load_design import DesignSource, load_design
from cuewise.generative.seeds import DEFAULT_SEED
from cuewise.generative.trials import Array, take
from cuewise.inference.jax_helpers import one_at_a_time
from cuewise.inference.learner import Learner
from cuewise.inference.reference.sampler_choice import applicable
from cuewise.inference.registry import DEFAULT_LEARNER, find_learner
from cuewise.inference.tuned_forms import mistuned
from cuewise.inference.validation import RAISED

POINTS = Parameter("points", 5, "values along each parameter", "[2, 1000]")
DEFAULT_POINTS = {1: 9, 2: 5}  # by the number of parameters; beyond these, 3
MAX_CELLS = 10_000
OUTPUTS = ("probability", "prediction", RAISED)


def sweep(
    design: DesignSource,
    learner: str | Learner = DEFAULT_LEARNER,
    *,
    vary: ranges.Ranges,
    points: int | None = None,
    parameters: Values | None = None,
    order: str = "shuffled",
    seed: int = DEFAULT_SEED,
    runs: int = 1,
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
    orders = judged_orders(design, order, seed, runs)
    settings = [values | row for row in grid.to_dict("records")]
    for setting in settings:  # so that no cell is refused after an hour's work
        applicable(model, sampler, setting, [each.trials for each in orders[0]])
        for schedules in orders:
            for schedule in schedules:
                learner.check(setting, schedule.trials)

    sets = values | {name: grid[name].to_numpy() for name in grid}
    first_run = across(learner, sets, orders[0], seed, name=OUTPUTS)
    further = further_orders(design, learner, values, orders, order, seed)
    measures = _measure(design, learner, sets, orders + further, seed)
    cells = [
        _Cell(
            design,
            learner,
            setting,
            sampling,
            order,
            seed,
            len(orders),
            [each["probability"][cell] for each in first_run],
            take(measures, cell),
        )
        for cell, setting in enumerate(settings)
    ]
    advice = f"give fewer {argument('points')}"
    found = spread(_compare, cells, scheduler=scheduler, resume=resume, label="map", advice=advice)

    data = _labelled(found, coords)
    counts = Counter(message for cell in found for message in cell["warnings"])
    counts.update(_learner_warnings(learner, orders, first_run))
    cautions = [f"in {count} of {len(cells)} cells, {message}" for message, count in counts.items() if count]
    cautions += [caution for cell in found for caution in cell["cautions"]] + mistuned(learner)
    inputs = {
        **design_inputs(design),
        "learner": learner.name,
        "model": model.name,
        "order": order,
        "runs": len(orders),
        "parameters": {name: value for name, value in values.items() if name not in coords},
        "varied": ranges.in_words(axes),
        "points": points,
        **asdict(sampling),
    }
    results = {"cells": len(cells), "trusted_cells": data["trusted"].values.sum()}
    results["checked"] = list(dict.fromkeys(cell["checked"] for cell in found))
    companions = {"runs": _quantiles(found, data, coords)} if len(orders) > 1 else {}
    return replace(Sweep.build(inputs, seed, data, results, cautions), companions=companions)


def _measure(design: Design, learner: Learner, sets: Values, orders: Orders, seed: int) -> Measures:
    """The learner's measures (cell, claim, run)."""
    runs = []
    for run, schedules in enumerate(orders, 1):
        groups = across(learner, sets, schedules, seed, run, OUTPUTS)
        probabilities = [each["probability"] for each in groups]
        runs.append(Claims(design, schedules).measure(probabilities, [each["prediction"] for each in groups]))
    return Measures.join(runs)


class _Cell(NamedTuple):
    design: Design
    learner: Learner
    parameters: Values
    sampling: Sampling
    order: str
    seed: int
    runs: int
    probabilities: list[Array]  # the learner's in run 1, for each group
    measures: Measures  # the learner's in the judged runs, and then in any further ones


@one_at_a_time
def _compare(cell: _Cell) -> dict[str, Any]:
    claims = [Claims(cell.design, each) for each in judged_orders(cell.design, cell.order, cell.seed, cell.runs)]
    references = References(cell.design, claims, cell.learner, cell.parameters, cell.sampling, cell.seed)
    judgement = references.draw(shown=False).judge(take(cell.measures, np.s_[:, : cell.runs]))
    further = take(cell.measures, np.s_[:, cell.runs :])
    effects = judgement.rows()
    max_gap = references.max_gap(cell.probabilities)

    more = "target_mcse" if references.budget.capped_by_memory else "max_draws"
    warnings = [
        f"the reference is untrusted, for {fault}; try a larger {argument(more)}" for fault in references.faults()
    ]
    if not judgement.identified.all():
        warnings.append("the data do not identify a prediction that a verdict rests on; see the column `identified`")
    if not all(np.isfinite(each).all() for each in cell.probabilities):
        warnings.append("the learner's predictions are not finite")
    if any(map(verdict_cautions.is_limited, effects)):
        warnings.append("a claim's probabilities are at a floor or ceiling; see the column `limit`")
    for name in verdict_cautions.fragile(judgement, further) if further.size.size else ():
        order = verdict_cautions.order_in_words(cell.order, cell.seed, cell.runs)
        warnings.append(f"the verdict on “{name}” holds for {order}, but not for others; use {argument('runs', 200)}")
    return {
        "max_gap": max_gap,
        "trusted": judgement.trusted,
        "max_mcse": max(summary.mcse.max() for _, summary in references.summaries()),
        "effects": effects,
        "streaming": np.quantile(judgement.streaming.size, QUANTILES, axis=1),
        "batch": np.quantile(judgement.batch.size, QUANTILES, axis=1),
        "warnings": warnings,  # to be counted over cells
        "cautions": references.chosen.cautions,
        "checked": references.chosen.checked,
    }


def _learner_warnings(learner: Learner, orders: Orders, first_run: list[dict[str, Any]]) -> dict[str, int]:
    """What the learner gives cause for in run 1, each with the number of cells."""
    flags = {text: [each[RAISED][name].any(1) for each in first_run] for name, text in learner.cautions.items()}
    flags["the learner never learned the training trials of some stage"] = [
        failed
        for schedule, found in zip(orders[0], first_run, strict=True)
        for failed in verdict_cautions.unlearned(schedule, found["prediction"]).values()
    ]
    return {text: int(np.any(each, 0).sum()) for text, each in flags.items()}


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
