"""`sweep`, which is `cuewise map`: the comparison on a grid of parameters, to find where the approximation holds."""

import os
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cuewise.comparisons.choices.draw_budget import Sampling
from cuewise.comparisons.choices.of_learner import refuse_trials
from cuewise.comparisons.choices.runs import Runs
from cuewise.comparisons.notices import as_note, counted
from cuewise.comparisons.parallel.tasks import run_tasks
from cuewise.comparisons.parameter_space.sweep_result import CELL_COLUMNS, Sweep
from cuewise.comparisons.plots.run_sizes import QUANTILES
from cuewise.comparisons.reports.result import design_inputs
from cuewise.comparisons.result_checks import refuse_taken
from cuewise.comparisons.space import ParameterSpace, Ranges, ranged
from cuewise.comparisons.verdicts.claim_sizes import Claims
from cuewise.comparisons.verdicts.columns import SOURCES, column_names
from cuewise.comparisons.verdicts.judgement import Judgement, about_order
from cuewise.comparisons.verdicts.learner_runs import run_learner
from cuewise.comparisons.verdicts.posterior_runs import PosteriorRuns
from cuewise.comparisons.verdicts.rules import MARGIN
from cuewise.comparisons.verdicts.run_budget import run_budget
from cuewise.generative.arguments import by_name
from cuewise.generative.designs.design import Design
from cuewise.generative.errors import InputError, argument
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.provenance import records_call
from cuewise.generative.readers.load_design import DesignSource, load_design
from cuewise.generative.seeds import DEFAULT_SEED
from cuewise.inference.learner import Learner
from cuewise.inference.reference.sampler_choice import applicable
from cuewise.inference.registry import DEFAULT_LEARNER, find_learner
from cuewise.inference.threads import one_at_a_time

POINTS = Parameter("points", 5, "values along each parameter", "[2, 1000]")
DEFAULT_POINTS = {1: 9, 2: 5}  # by the number of parameters; beyond these, 3
MAX_CELLS = 10_000


@records_call
def sweep(
    design: DesignSource,
    learner: str | Learner = DEFAULT_LEARNER,
    *,
    vary: Ranges,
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
        vary: The ranges, as {name: (low, high)}. One whose ends differ twentyfold or more is spaced on a log scale,
            unless it says otherwise, as in (low, high, "linear").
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
    axes = ranged(learner.name, learner.declared.values(), by_name("vary", vary), parameters)
    refuse_taken(
        learner.name,
        "parameter",
        (each.name for each in axes),
        (*CELL_COLUMNS, "row", *column_names()),
    )
    points = DEFAULT_POINTS.get(len(axes), 3) if points is None else int(POINTS.read(points))
    if not axes or points ** len(axes) > MAX_CELLS:
        raise InputError(f"a map needs at least one range in {argument('vary')}, and at most {MAX_CELLS:,} cells")
    coords = {each.name: [float(f"{each.from_unit(at):.12g}") for at in np.linspace(0, 1, points)] for each in axes}
    grid = pd.MultiIndex.from_product(list(coords.values()), names=list(coords)).to_frame(index=False)
    values = learner.values(parameters, with_model=True)
    space = ParameterSpace(learner, tuple(axes), {name: value for name, value in values.items() if name not in coords})
    orders = Runs(design, order, seed)
    run_budget(learner, values, orders, runs)
    sequences = [each.trials for each in orders[1]]
    settings = grid.to_dict("records")
    tasks = [values | setting for setting in settings]
    for task in tasks:  # so that no cell is refused after an hour's work
        applicable(model, sampler, task, sequences)
        refuse_trials(learner, task, orders, range(1, 2))

    in_cell = partial(_compare, design, learner, sampling, order, seed, runs)
    advice = f"give fewer {argument('points')}"
    cells = run_tasks(in_cell, tasks, scheduler=scheduler, resume=resume, label="map", advice=advice, shared=True)

    most_runs = max(cell["runs"] for cell in cells)
    data = _labelled(cells, coords, column_names(most_runs))
    inputs = design_inputs(design) | {"learner": learner.name, "model": model.name, "order": order, "runs": most_runs}
    inputs |= {"parameters": space.fixed, "varied": space.spans, "points": points, **asdict(sampling)}
    results = {"cells": len(cells), "trusted_cells": data["trusted"].values.sum()}
    results["checked"] = list(dict.fromkeys(cell["checked"] for cell in cells))
    results["methods"] = list(dict.fromkeys(cell["method"] for cell in cells))
    places = [", ".join(f"{name} = {value:g}" for name, value in setting.items()) for setting in settings]
    notices = counted({place: cell["notices"] for place, cell in zip(places, cells, strict=True)}, "cells")
    companions = {"runs": _quantiles(cells, data, coords)} if most_runs > 1 else {}
    return replace(Sweep.build(inputs, seed, data, results, notices, learners=[learner]), companions=companions)


@one_at_a_time
def _compare(
    design: Design, learner: Learner, sampling: Sampling, order: str, seed: int, runs: int | None, values: Values
) -> dict[str, Any]:
    """The three steps of `compare`, in one cell."""
    claims = Claims(Runs(design, order, seed))
    every_trial = [np.arange(len(each)) for each in claims.runs[1]]
    learner_runs = run_learner(learner, values, claims, run_budget(learner, values, claims.runs, runs), sampling.margin)
    posterior = PosteriorRuns(learner, values, claims, sampling, every_trial)
    posterior.draw_beside(learner_runs, in_all=runs is not None, shown=False)
    of_learner, of_posterior = learner_runs.measured(), posterior.measured()
    judgement = Judgement(design, of_learner, of_posterior, sampling.margin)

    references = posterior.references
    notices = [*judgement.notices(), *about_order(judgement, learner_runs)]
    return {
        "max_gap": references.max_gap(learner_runs.choices),
        "trusted": not references.faults(),
        "max_mcse": max(summary.mcse.max() for _, summary in references.summaries()),
        "effects": judgement.rows(),
        "runs": learner_runs.count,
        "streaming": np.quantile(of_learner.measures.size, QUANTILES, axis=1),
        "batch": np.quantile(of_posterior.measures.size, QUANTILES, axis=1),
        "notices": notices,
        "note": as_note(notices),
        "method": references.chosen.sampler.summary,
        "checked": references.chosen.checked,
    }


def _labelled(cells: list[dict[str, Any]], coords: dict[str, list[float]], columns: list[str]) -> xr.Dataset:
    shape = tuple(map(len, coords.values()))
    data = xr.Dataset(coords=coords)
    for name in CELL_COLUMNS:
        data[name] = (list(coords), np.reshape([cell[name] for cell in cells], shape))
    for name in columns:
        column = [[row[name] for row in cell["effects"]] for cell in cells]
        if name in ("effect", "claim"):  # which are the same in every cell
            data[name] = ("row", np.array(column[0], str))
        else:
            data[name] = ([*coords, "row"], np.reshape(column, (*shape, len(column[0]))))
    return data


def _quantiles(cells: list[dict[str, Any]], data: xr.Dataset, coords: dict[str, list[float]]) -> xr.Dataset:
    """The spread of each claim's size over runs, in each cell."""
    shape = (*map(len, coords.values()), len(QUANTILES), -1)
    dims = [*coords, "quantile", "row"]
    sizes = {source: (dims, np.reshape([cell[source] for cell in cells], shape)) for source in SOURCES}
    return xr.Dataset(sizes | {"claim": data["claim"]}, coords | {"quantile": QUANTILES})
