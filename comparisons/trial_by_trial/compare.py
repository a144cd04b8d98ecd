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
from cuewise.comparisons.runs import check_request, run_groups
from cuewise.comparisons.trial_by_trial import chosen_trials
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
from cuewise.comparisons.trial_by_trial.learner_runs import LearnerRuns
from cuewise.comparisons.trial_by_trial.posterior_runs import draw_until_decided
from cuewise.comparisons.verdicts import verdict_cautions
from cuewise.comparisons.verdicts.claim_sizes import Claims, Judgement
from cuewise.comparisons.verdicts.rules import MARGIN
from cuewise.generative.arguments import names
from cuewise.generative.errors import InputError, argument, unknown
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.readers.load_design import DesignSource, load_design
from cuewise.generative.seeds import DEFAULT_SEED
from cuewise.inference.learner import Learner
from cuewise.inference.registry import DEFAULT_LEARNER, find_learner

KEPT = {"thinned": 4e6, "all": None}  # numbers in posterior.nc: 32 MB, or no limit
STATISTICS = 12  # of each belief: the columns of numbers in beliefs.csv
TOLERANCE = Parameter("tolerance", 0.05, "the largest gap that passes", "[0, 1]")


def compare(
    design: DesignSource,
    learner: str | Learner = DEFAULT_LEARNER,
    *,
    parameters: Values | None = None,
    order: str = "shuffled",
    seed: int = DEFAULT_SEED,
    runs: int | None = None,
    sampler: str = "auto",
    draws: int | None = None,
    margin: float = MARGIN,
    tolerance: float | None = None,
    target_mcse: float | None = None,
    max_draws: int | None = None,
    at: Iterable[int] | int | str | None = None,
    keep_draws: str = "thinned",
    plot_cues: Sequence[str] | None = None,
) -> Comparison:
    """Compare `learner` with the posterior of its model on every trial of `design`.

    >>> compare("value", at="effects").verdicts
    {'value': 'in-the-model'}

    Args:
        design: A built-in name, a file, a DataFrame of trials or a Design.
        learner: A built-in name, "my_file.py:name" or a Learner.
        parameters: Values that replace the defaults, by name. They hold for the learner and for its model.
        order: "shuffled" or "listed".
        seed: Fixes the orders, chance outcomes and all other randomness. Run 1 is that of `simulate`.
        runs: The number of orders over whose mean the effects are judged: by default, enough to decide them.
            Everything else is of run 1.
        sampler: "auto", "general", "nuts", or one of the model's own, such as "mcmc" or "exact".
        draws: A fixed number of draws a chain. By default, sampling goes on until the errors are small.
        margin: The size under which an effect is absent.
        tolerance: Makes this a check, which passes only if the reference is trusted and no gap exceeds it.
        target_mcse: The Monte Carlo error to reach in every choice probability; by default, the sampler's own.
        max_draws: The cap on draws a chain; by default, the sampler's own.
        at: The trials to compare, counted from 1, besides those that the effects need; or "effects", for those alone.
            By default all are, but without a `tolerance` a sequence of over 10,000 trials is thinned.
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
    tolerance = None if tolerance is None else float(TOLERANCE.read(tolerance))
    schedules = design.schedules(order, seed)
    longest = max(map(len, schedules))
    picked = None if at is None else chosen_trials.named(at, schedules, bool(design.effects))
    thinning = None
    if at is None and tolerance is None and longest > chosen_trials.MOST_TRIALS:
        picked, thinning = chosen_trials.thinned(schedules)
    quantities = (*learner.quantities, *model.quantities)
    # The learner's mean and sd are held for every trial, and all statistics for those that are compared or drawn.
    share = 1 if picked is None else min(1, (max(map(len, picked)) + DRAWN_TRIALS) / longest)
    statistics = ceil(max(2, share * STATISTICS))
    check_request(
        design, schedules, learner, values, quantities, reserved_names.COMPARE, plot_cues, statistics=statistics
    )

    references = References(
        design, [Claims(design, schedules)], learner, values, sampling, seed, picked, KEPT[keep_draws]
    )
    beliefs = run_groups(learner, values, [schedules], seed)
    learner_runs = LearnerRuns.until_decided(design, learner, values, order, seed, runs, sampling.margin)
    learner_runs = draw_until_decided(references, learner_runs, in_all=runs is not None)
    judgement = references.judge(learner_runs.measures)

    inputs = {
        **design_inputs(design),
        "learner": learner.name,
        "model": model.name,
        "parameters": values,
        "order": order,
        "runs": learner_runs.count,
        **asdict(sampling),
        "keep_draws": keep_draws,
        "plot_cues": plot_cues,
        "tolerance": tolerance,
        "at": None if picked is None else np.unique(np.concatenate(picked)) + 1,
    }
    sides = list(zip(schedules, beliefs, references.groups, strict=True))
    target = references.budget.target_mcse
    groups = {own.group: compared(own, learner, found, batch, target) for own, found, batch in sides}
    data = join_groups(groups)
    companions = {}
    if picked is not None:
        whole = {own.group: every_trial(own, learner, found, groups[own.group]) for own, found, _ in sides}
        companions["every_trial"] = join_groups(whole)
    if learner_runs.count > 1:
        companions["runs"] = sizes_by_run(judgement)

    effects = judgement.rows()
    cautions = [
        *([thinning] if thinning else []),
        *_reference_cautions(references, data),
        *_order_cautions(learner_runs, judgement),
        *verdict_cautions.about_limits(effects),
        *verdict_cautions.about_learning(learner.name, schedules, [each["prediction"][0] for each in beliefs]),
        *learner_runs.cautions(),
    ]
    result = Comparison.build(
        inputs,
        seed,
        data,
        {"effects": effects, "reference": _reference_summary(references, data, judgement)},
        cautions,
        draws_tree(references, schedules),
        max_gap=references.max_gap([each["probability"][0] for each in beliefs]),
        reference_trusted=not references.faults(),
    )
    return replace(result, companions=companions)


def _order_cautions(runs: LearnerRuns, judgement: Judgement) -> list[str]:
    """Try the verdicts of a single sequence on other orders, which costs little since only the learner is run."""
    if runs.count > 1 or not runs.design.effects:
        return []
    try:
        further = runs.in_other_orders()
    except InputError as error:
        return [
            f"the verdicts hold only for {verdict_cautions.order_in_words(runs.order, runs.seed)}; in another, {error}"
        ]
    return list(verdict_cautions.about_order(judgement, further, runs.order, runs.seed))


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


def _reference_summary(references: References, data: xr.Dataset, judgement: Judgement) -> dict[str, Any]:
    gaps = abs(data["streaming"] - data["batch"]).fillna(-1)
    widest = data.isel(gaps.argmax(...))
    drawn = [summary for _, summary in references.summaries()]
    return {
        "sampler": references.chosen.sampler.name,
        "method": references.chosen.sampler.summary,
        "checked": references.chosen.checked,
        "trials": sum(map(len, references.at)),
        "runs_drawn": references.runs_drawn,
        "trusted_for_effects": judgement.trusted,
        "target_mcse": references.budget.target_mcse,
        "max_mcse": np.fmax.reduce([each.mcse.max() for each in drawn]),
        "max_rhat": np.fmax.reduce([each.rhat for each in drawn]),
        "min_ess": np.fmin.reduce([each.ess for each in drawn]),
        "min_tail_ess": np.fmin.reduce([each.tail_ess for each in drawn]),
        "most_draws": max(each.draws for each in drawn),
        "max_gap_at": {name: widest[name].item() for name in ("group", "trial", "stage", "cues", "outcome")},
    }
