"""`fit_means`: fit learners to published group means, and compare them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from cuewise.comparisons.notices import Notice, about_fast_paths
from cuewise.comparisons.reports.result import MISREAD
from cuewise.comparisons.space import ParameterSpace, Ranges
from cuewise.comparisons.workbench.fitting import guessing
from cuewise.comparisons.workbench.fitting.averages import read_block_size
from cuewise.comparisons.workbench.fitting.candidates import RUNS, candidate_inputs, candidates
from cuewise.comparisons.workbench.fitting.means_likelihood import Published
from cuewise.comparisons.workbench.fitting.means_result import MeansFit
from cuewise.comparisons.workbench.fitting.means_search import FittedMeans, Settings, fit_each
from cuewise.comparisons.workbench.fitting.search import STARTS
from cuewise.generative import limits
from cuewise.generative.designs.means import OTHER
from cuewise.generative.designs.stages import total_length
from cuewise.generative.errors import InputError, argument, listed
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.provenance import records_call
from cuewise.generative.readers.layout import LayoutSource, as_layout, stated
from cuewise.generative.readers.load_design import DesignSource
from cuewise.generative.readers.load_means import Means, load_means
from cuewise.generative.seeds import DEFAULT_SEED
from cuewise.inference.learner import Learner
from cuewise.inference.registry import DEFAULT_LEARNER

ORDERS = Parameter("runs", 64, "the orders over which a learner's choices are averaged", "[2, 10000]")
NOISY = 0.25  # of the means' own variance, beyond which the error from the orders deserves a warning


@records_call
def fit_means(
    data: DesignSource | Sequence[DesignSource],
    learner: str | Learner | Sequence[str | Learner] = DEFAULT_LEARNER,
    *,
    design: DesignSource | None = None,
    layout: LayoutSource = None,
    block_size: int | None = None,
    configural: bool = False,
    parameters: Values | None = None,
    search: Ranges | None = None,
    lapse: bool = False,
    scale_responses: bool = False,
    order: str = "shuffled",
    runs: int = 64,
    starts: int | None = None,
    intervals: bool = True,
    seed: int = DEFAULT_SEED,
    scheduler: str | None = None,
    resume: str | os.PathLike | None = None,
) -> MeansFit:
    """Fit one learner, or a list of them, to group means: shares of choices, mean ratings, or learning curves.

    Args:
        data: A table of means, or a design that carries its published ones; or a list of either, which then share
            one set of parameters.
        learner: A built-in name, "FILE.py:NAME" or a `Learner`; or a list of them.
        design: The one that a table's means come from, unless it has a column `design`.
        layout: A table's columns, as in ``Layout(proportion="share", count="n")``.
        block_size: The trials in each block of a learning curve; by default, those in one repetition of its stage.
        configural: Whether to add a cue for each pair of cues that appear together.
        parameters: Values to fix, by NAME or LEARNER.NAME. The others are fitted within their search ranges.
        search: Other search ranges, as {name: (low, high)}.
        lapse: Whether also to fit the share of responses that are pure guesses.
        scale_responses: Whether also to fit a `response_scale` for learners that have none.
        order: "shuffled" within each repetition of a stage, or "listed" as the design has it.
        runs: The number of orders over which a learner's choices are averaged.
        starts: The fewest places that a search starts from: 64, or 8 for a random learner.
        intervals: Whether to find each parameter's 95% interval, which is about half of the work.
        seed: Fixes the orders, the starting places, and the runs of a random learner.
        scheduler: The address of a dask scheduler. By default, the work is done in this process.
        resume: A folder in which finished tasks are kept, so that an interrupted call can go on from them.

    Returns:
        Each learner's estimates and scores, and what it expects of each mean.

    Raises:
        InputError: If the means cannot be read, an option is not valid, or every learner diverges.
    """
    layout = as_layout(layout)
    block_size = read_block_size(block_size)
    means = load_means(data, layout, design, block_size, configural)
    starts = None if starts is None else int(STARTS.read(starts))
    settings = Settings(order, int(ORDERS.read(runs)), starts, intervals, seed)
    for study in means.studies:
        lengths = [total_length(stages) for stages in study.design.stages.values()] * settings.runs
        limits.check_sizes(lengths, len(study.design.cues) + len(study.means), 1, argument("runs"))
    spaces = candidates(learner, parameters, search=search, lapse=lapse, scale_responses=scale_responses, people=means)
    chosen = [_without_runs(space, parameters) for space in spaces]

    every = fit_each([*chosen, guessing.space(means)], means, settings, scheduler, resume)
    fits = every[:-1]
    if all(fitted.diverged for fitted in fits):
        raise InputError(str(next(_notices(fits[0]))))

    inputs: dict[str, Any] = {"data": means.name, "designs": [study.design.name for study in means.studies]}
    inputs |= {"design_source": {study.design.name: study.design.source for study in means.studies}}
    inputs |= {"order": order, "runs": settings.runs, "starts": starts, "intervals": intervals}
    inputs |= {"block_size": block_size, "configural": configural, **candidate_inputs(chosen)}
    inputs |= {"layout": stated(layout) or None, MISREAD: means.warnings}
    results = {
        "notes": means.notes,
        "comparison": sorted(
            (_scores(fitted, means) for fitted in every if not fitted.diverged), key=lambda row: row["bic"]
        ),
        "estimates": [row for fitted in fits if not fitted.diverged for row in _estimates(fitted)],
    }
    notices = [notice for fitted in fits for notice in _notices(fitted)]
    notices += about_fast_paths(*(each.learner for each in chosen))
    converged = all(fitted.estimates.converged.all() for fitted in fits)
    learners = [each.learner for each in chosen]
    return MeansFit.build(
        inputs, seed, _as_arrays(means, fits), results, notices, learners=learners, converged=converged
    )


def _without_runs(space: ParameterSpace, given: Values | None) -> ParameterSpace:
    """A random learner has one run in each order, so it needs no `runs` of its own."""
    if RUNS.name in space.learner.declared or RUNS.name not in space.fixed:
        return space
    if {RUNS.name, f"{space.name}.{RUNS.name}"} & set(given or ()):
        raise InputError(f"for means, a random learner runs once in each order; see {argument('runs')}")
    return replace(space, fixed={name: value for name, value in space.fixed.items() if name != RUNS.name})


def _as_arrays(means: Means, fits: Sequence[FittedMeans]) -> xr.Dataset:
    table = pd.DataFrame(
        {
            "design": study.design.name,
            "group": mean.occasion.group,
            "stage": mean.occasion.stage.name,
            "block": mean.occasion.block or np.nan,
            "cues": mean.occasion.label,
            "response": mean.response,
            "kind": "rating" if mean.is_rating else "proportion",
            "people": mean.value,
            "count": mean.answers,
            "se": mean.se,
        }
        for study in means.studies
        for mean in study.means
    )
    data = xr.Dataset({name: ("row", column.to_numpy()) for name, column in table.items()})
    data["expected"] = ("learner", "row"), [fitted.expected.value for fitted in fits]
    data["expected_se"] = ("learner", "row"), [fitted.expected.error for fitted in fits]
    return data.assign_coords(learner=np.array([fitted.space.name for fitted in fits], str))


def _scores(fitted: FittedMeans, means: Means) -> dict[str, Any]:
    """A row of the comparison. BIC counts each answer behind a count, and each mean that has a standard error."""
    published = Published.of(means)
    counted = published.is_counted
    size = np.round((published.answers * published.value)[counted].sum()) + (~counted).sum()
    rank = fitted.trade_offs.rank
    row = {"learner": fitted.space.name, "parameters": rank, "log_likelihood": fitted.log_likelihood}
    row |= {"aic": 2 * rank - 2 * fitted.log_likelihood, "bic": np.log(size) * rank - 2 * fitted.log_likelihood}

    errors = published.value - fitted.expected.value
    is_share = ~published.is_rating & np.array([mean.response != OTHER for mean in means.rows])
    for name, rows in (("rmse", is_share), ("rating_rmse", published.is_rating)):
        if rows.any():
            row[name] = np.sqrt(np.mean(errors[rows] ** 2))
    statistic = fitted.deviance / (1 + fitted.simulation_noise)
    p = stats.chi2.sf(statistic, fitted.freedom) if fitted.freedom > 0 else np.nan
    row |= {"deviance": fitted.deviance, "df": fitted.freedom, "p": p, "dispersion": fitted.dispersion}
    return row | {"with_fresh_orders": fitted.with_fresh_orders, "converged": bool(fitted.estimates.converged.all())}


def _estimates(fitted: FittedMeans) -> Iterator[dict[str, Any]]:
    for place, name in enumerate(fitted.space.names):
        value, low, high, on_bound = (part[0, place] for part in fitted.estimates[:4])
        row = {"learner": fitted.space.name, "parameter": name, "estimate": value, "low": low, "high": high}
        yield row | {"on_bound": on_bound, "trades_off": name in fitted.trade_offs.tangled}


def _notices(fitted: FittedMeans) -> Iterator[Notice]:
    """What should be known before one learner's numbers are used, the gravest first."""
    space = fitted.space
    notice = partial(Notice, where=space.name)
    if fitted.diverged:
        advice = f"Try other values with {argument('search' if space.free else 'parameters')}"
        yield notice(f"its predictions grow without limit, so it has diverged and is not ranked. {advice}", "diverged")
        return
    if not fitted.estimates.converged.all():
        yield notice(
            "the search did not converge, since its best fit was not found again from another start. There may be a "
            f"better one; try more {argument('starts')}",
            "not converged",
        )
    if fitted.refusal:
        yield notice(f"at the estimates, {fitted.refusal}")
    for name in sorted(fitted.expected.raised):
        yield notice(space.learner.cautions[name], name)
    if not np.isfinite(fitted.with_fresh_orders):
        yield notice("at the estimates it diverges in other orders than those that it was fitted with")
    if fitted.simulation_noise > NOISY:
        yield notice(
            f"its choices vary so much between orders that simulating them adds {fitted.simulation_noise:.0%} to the "
            f"variance of the means; raise {argument('runs')}"
        )
    yield from fitted.trade_offs.notices
    if on_bound := [name for name, is_on in zip(space.names, fitted.estimates.on_bound[0], strict=True) if is_on]:
        yield notice(f"a bound of the search range was reached by {listed(on_bound)}; see {argument('search')}")
