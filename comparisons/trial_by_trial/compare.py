"""`compare`: a streaming learner beside the batch posterior of its model, at every trial."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from math import ceil
from typing import Any

import numpy as np
import xarray as xr

from cuewise.comparisons import reserved_names
from cuewise.comparisons.datasets import join_groups
from cuewise.comparisons.reports.result import design_inputs
from cuewise.comparisons.runs import check_request, further_orders, judged_orders, measure_runs, run_groups
from cuewise.comparisons.trial_by_trial.adaptive_sampling import References
from cuewise.comparisons.trial_by_trial.comparison_dataset import (
    DRAWN_TRIALS,
    compared,
    draws_tree,
    every_trial,
    sizes_by_run,
)
from cuewise.comparisons.trial_by_trial.comparison_result import Comparison
from cuewise.comparisons.trial_by_trial.draw_budget import Sampling
from cuewise.comparisons.verdicts import verdict_cautions
from cuewise.comparisons.verdicts.claim_sizes import Claims, Judgement
from cuewise.comparisons.verdicts.rules import MARGIN
from cuewise.generative.arguments import names, several
from cuewise.generative.errors import InputError, argument, unknown
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.readers.load_design import DesignSource, load_design
from cuewise.generative.seeds import DEFAULT_SEED
from cuewise.generative.trials import Array, Schedule
from cuewise.inference import streaming
from cuewise.inference.learner import Learner
from cuewise.inference.registry import DEFAULT_LEARNER, find_learner

KEPT = {"thinned": 4e6, "all": None}  # numbers in posterior.nc: 32 MB, or no limit
STATISTICS = 12  # of each belief: the columns of numbers in beliefs.csv
MOST_TRIALS = 10_000  # in a sequence that is compared in full by default
FIRST_TRIALS = 100  # of a longer one, all of which are compared, as beliefs change fastest there
LATER_TRIALS = 500  # about how many of the rest are
TOLERANCE = Parameter("tolerance", 0.05, "the largest gap that passes", "[0, 1]")


def compare(
    design: DesignSource,
    learner: str | Learner = DEFAULT_LEARNER,
    *,
    parameters: Values | None = None,
    order: str = "shuffled",
    seed: int = DEFAULT_SEED,
    runs: int = 1,
    sampler: str = "auto",
    draws: int | None = None,
    margin: float = MARGIN,
    tolerance: float | None = None,
    target_mcse: float | None = None,
    max_draws: int | None = None,
    at: Iterable[int] | int | None = None,
    keep_draws: str = "thinned",
    plot_cues: Sequence[str] | None = None,
) -> Comparison:
    """Compare `learner` with the posterior of its model on every trial of `design`.

    >>> compare("value", at=[]).verdicts
    {'value': 'in-the-model'}

    Args:
        design: A built-in name, a file, a DataFrame of trials or a Design.
        learner: A built-in name, "my_file.py:name" or a Learner.
        parameters: Values that replace the defaults, by name. They hold for the learner and for its model.
        order: "shuffled" or "listed".
        seed: Fixes the orders, chance outcomes and all other randomness. Run 1 is that of `simulate`.
        runs: The number of orders over whose mean the effects are judged. Everything else is of run 1.
        sampler: "auto", "general", "nuts", or one of the model's own, such as "mcmc" or "exact".
        draws: A fixed number of draws a chain. By default, sampling goes on until the errors are small.
        margin: The size under which an effect is absent.
        tolerance: Makes this a check, which passes only if the reference is trusted and no gap exceeds it.
        target_mcse: The Monte Carlo error to reach in every choice probability; by default, the sampler's own.
        max_draws: The cap on draws a chain; by default, the sampler's own.
        at: The trials to compare, counted from 1, besides those that the effects need; by default, all.
            A sequence of over 10,000 trials is thinned by default, with a warning that says how.
        keep_draws: "thinned" or "all", for the result's `posterior`.
        plot_cues: The cues that the report draws.

    Returns:
        Both sides at each trial, and a verdict on each effect.

    Raises:
        InputError: If an argument is not valid, the learner has no model, or no sampler can take the design or fits
            the model's declaration.
    """
    design = load_design(design)
    learner = find_learner(learner)
    model = learner.required_model
    values = learner.values(parameters, with_model=True)
    sampling = Sampling(sampler, draws, margin, target_mcse, max_draws)
    plot_cues = names("plot_cues", plot_cues)
    if str(keep_draws) not in KEPT:
        raise unknown("value of keep_draws", keep_draws, KEPT)
    orders = judged_orders(design, order, seed, runs)
    schedules = orders[0]
    thinned: list[str] = []
    longest = max(map(len, schedules))
    if at is None and longest > MOST_TRIALS:
        at, thinned = _thinned(longest)
    quantities = (*learner.quantities, *model.quantities)
    picked = None if at is None else _indices(at, schedules, bool(design.effects))
    # The learner's mean and sd are held for every trial, and all statistics for those that are compared or drawn.
    share = 1 if picked is None else min(1, (max(map(len, picked)) + DRAWN_TRIALS) / longest)
    statistics = ceil(max(2, share * STATISTICS))
    check_request(
        design, schedules, learner, values, quantities, reserved_names.COMPARE, plot_cues, statistics=statistics
    )
    inputs = {
        **design_inputs(design),
        "learner": learner.name,
        "model": model.name,
        "parameters": values,
        "order": order,
        "runs": len(orders),
        **asdict(sampling),
        "keep_draws": keep_draws,
        "plot_cues": plot_cues,
        "tolerance": None if tolerance is None else TOLERANCE.read(tolerance),
        "at": None if picked is None else np.unique(np.concatenate(picked)) + 1,
    }

    claims = [Claims(design, each) for each in orders]
    references = References(design, claims, learner, values, sampling, seed, picked, KEPT[keep_draws])
    beliefs = run_groups(learner, values, [schedules], seed)
    measures, outputs = measure_runs(learner, values, claims, seed)
    judgement = references.draw().judge(measures)

    sides = list(zip(schedules, beliefs, references.groups, strict=True))
    target = references.budget.target_mcse
    groups = {own.group: compared(own, learner, found, batch, target) for own, found, batch in sides}
    data = join_groups(groups)
    companions = {}
    if picked is not None:
        whole = {own.group: every_trial(own, learner, found, groups[own.group]) for own, found, _ in sides}
        companions["every_trial"] = join_groups(whole)
    if len(orders) > 1:
        companions["runs"] = sizes_by_run(judgement)

    effects = judgement.rows()
    cautions = [
        *thinned,
        *_reference_cautions(references, data),
        *_order_cautions(references, judgement, order),
        *verdict_cautions.about_limits(effects),
        *verdict_cautions.about_learning(learner.name, schedules, [each["prediction"][0] for each in beliefs]),
        *streaming.cautions(learner, outputs),
    ]
    result = Comparison.build(
        inputs,
        seed,
        data,
        {"effects": effects, "reference": _reference_summary(references, data)},
        cautions,
        draws_tree(references, schedules),
        max_gap=references.max_gap([each["probability"][0] for each in beliefs]),
        reference_trusted=judgement.trusted,
    )
    return replace(result, companions=companions)


def _thinned(count: int) -> tuple[list[int], list[str]]:
    """The trials to compare in a very long sequence, and the caution that names them."""
    step = count // LATER_TRIALS
    caution = (
        f"of {count:,} trials, only the first {FIRST_TRIALS}, each multiple of {step}, the last "
        f"and those of the effects were compared; name others, or all, with {argument('at')}"
    )
    return [*range(1, FIRST_TRIALS + 1), *range(step, count, step), count], [caution]


def _indices(at: Iterable[int] | int, schedules: list[Schedule], has_effects: bool) -> list[Array]:
    longest = max(map(len, schedules))
    numbers = set()
    for number in several("at", at):
        if not isinstance(number, int | np.integer) or not 1 <= number <= longest:
            raise InputError(f"{argument('at')}: there is no trial {number!r}; trials count from 1 to {longest}")
        numbers.add(number)
    if not numbers and not has_effects:
        raise InputError(
            f"{argument('at')} names no trial, and the design has no effects whose trials could be compared"
        )
    return [np.array([number - 1 for number in sorted(numbers) if number <= len(each)], int) for each in schedules]


def _order_cautions(references: References, judgement: Judgement, order: str) -> list[str]:
    """Try the verdicts of one run, or a few, on other orders, which costs little since only the learner is run."""
    design = references.design
    learner = references.learner
    values = references.parameters
    seed = references.seed
    judged = [each.schedules for each in references.claims]
    orders = further_orders(design, learner, values, judged, order, seed)
    if not orders:
        return []
    try:
        further, _ = measure_runs(
            learner, values, [Claims(design, each) for each in orders], seed, first_run=len(judged) + 1
        )
    except InputError as error:
        tried = verdict_cautions.order_in_words(order, seed, len(judged))
        return [f"the verdicts hold only for {tried}; in another, {error}"]
    return list(verdict_cautions.about_order(judgement, further, order, seed))


def _reference_cautions(references: References, data: xr.Dataset) -> list[str]:
    """What a reader must know about the reference, with what to try."""
    found = list(references.chosen.cautions)
    if faults := references.faults():
        reasons = []
        for fault, places in faults.items():
            run = f" of run {places[0].run + 1}" if places[0].run else ""
            reasons.append(f"{fault} on {len(places)} trial(s), first on trial {places[0].trial + 1}{run}")
        if references.sampling.draws:
            more = f"leaving out {argument('draws')}, so that sampling goes on as needed"
        elif references.budget.capped_by_memory:
            more = f"a larger {argument('target_mcse')}, since more draws would not fit in memory"
        else:
            more = f"a larger {argument('max_draws')}"
        others = [argument("sampler", name) for name in references.chosen.alternatives]
        found.append(f"the reference is untrusted: {'; '.join(reasons)}. Try {', or '.join([more, *others])}")
    if count := int((data["possible"] & ~data["identified"]).any("outcome").sum()):
        found.append(
            f"on {count} trial(s) the earlier data do not identify the prediction, so the reference there rests on "
            "the wide prior, which gives minimum-norm least squares; see the column `identified`"
        )
    return found


def _reference_summary(references: References, data: xr.Dataset) -> dict[str, Any]:
    gaps = abs(data["streaming"] - data["batch"]).fillna(-1)
    widest = data.isel(gaps.argmax(...))
    drawn = [summary for _, summary in references.summaries()]
    return {
        "sampler": references.chosen.sampler.name,
        "method": references.chosen.sampler.summary,
        "checked": references.chosen.checked,
        "trials": sum(map(len, references.at)),
        "runs_drawn": len({run for run, _ in references.sequences}),
        "target_mcse": references.budget.target_mcse,
        "max_mcse": np.fmax.reduce([each.mcse.max() for each in drawn]),
        "max_rhat": np.fmax.reduce([each.rhat for each in drawn]),
        "min_ess": np.fmin.reduce([each.ess for each in drawn]),
        "min_tail_ess": np.fmin.reduce([each.tail_ess for each in drawn]),
        "most_draws": max(each.draws for each in drawn),
        "max_gap_at": {name: widest[name].item() for name in ("group", "trial", "stage", "cues", "outcome")},
    }
