"""Labelling the learner and the posterior of a comparison, trial by trial."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any

import numpy as np
import xarray as xr

from cuewise.comparisons.choices.of_learner import Choices
from cuewise.comparisons.choices.of_posterior import UNIDENTIFIED, References
from cuewise.comparisons.datasets import belief_array, describe, join_groups, moments
from cuewise.comparisons.notices import Notice
from cuewise.comparisons.trial_by_trial.chosen_trials import Chosen
from cuewise.comparisons.verdicts.judgement import Judgement
from cuewise.generative.trials import Array, Schedule
from cuewise.inference.learner import Learner
from cuewise.inference.quantities import Quantity, shape_of
from cuewise.inference.reference.estimates import Estimate
from cuewise.inference.reference.summaries import Reference

DRAWN_TRIALS = 2000  # more than a figure can tell apart
STATISTICS = 12  # of each belief: the columns of numbers in beliefs.csv


def statistics_held(chosen: Chosen, schedules: Sequence[Schedule]) -> int:
    """For each belief on each trial: the learner's mean and sd, and all statistics where it is compared or drawn."""
    share = (max(map(len, chosen.indices)) + DRAWN_TRIALS) / max(map(len, schedules))
    return ceil(max(2, min(share, 1) * STATISTICS))


def label(
    learner: Learner, beliefs: Choices, references: References, judgement: Judgement, chosen: Chosen
) -> tuple[xr.Dataset, dict[str, xr.Dataset]]:
    """A comparison's `data` and its `companions`, from the learner's `beliefs` and the `references` in run 1."""
    groups = {}
    whole = {}
    for group, (schedule, outputs) in enumerate(zip(references.runs[1], beliefs, strict=True)):
        reference = references.sequences[1, group]
        groups[schedule.group] = both = _compared(schedule, learner, outputs, reference, references.budget.target_mcse)
        if not chosen.are_all:
            whole[schedule.group] = _every_trial(schedule, learner, outputs, both)
    companions = {"every_trial": join_groups(whole)} if whole else {}
    if judgement.learner.runs > 1:
        companions["runs"] = _sizes_by_run(judgement)
    return join_groups(groups), companions


def diagnosis(references: References, data: xr.Dataset, judgement: Judgement) -> dict[str, Any]:
    """What a summary records of the reference."""
    gaps = abs(data["streaming"] - data["batch"]).fillna(-1)
    widest = data.isel(gaps.argmax(...))
    drawn = [summary for _, summary in references.summaries()]
    return {
        "sampler": references.chosen.sampler.name,
        "method": references.chosen.sampler.summary,
        "checked": references.chosen.checked,
        "trials": sum(map(len, references.at)),
        "runs_drawn": references.runs_drawn,
        "trusted_for_effects": judgement.posterior is not None and judgement.posterior.trusted,
        "target_mcse": references.budget.target_mcse,
        "max_mcse": np.fmax.reduce([each.mcse.max() for each in drawn]),
        "max_rhat": np.fmax.reduce([each.rhat for each in drawn]),
        "min_ess": np.fmin.reduce([each.ess for each in drawn]),
        "min_tail_ess": np.fmin.reduce([each.tail_ess for each in drawn]),
        "most_draws": max(each.draws for each in drawn),
        "max_gap_at": {name: widest[name].item() for name in ("group", "trial", "stage", "cues", "outcome")},
    }


def unidentified(data: xr.Dataset) -> Iterator[Notice]:
    if count := int((data["possible"] & ~data["identified"]).any("outcome").sum()):
        yield UNIDENTIFIED._replace(where=f"on {count} trial(s)")


def _compared(
    schedule: Schedule, learner: Learner, beliefs: dict[str, Any], reference: Reference, target: float
) -> xr.Dataset:
    """One group's learner and reference, on the trials that the reference has."""
    at = np.array(sorted(reference.summaries), int)
    summaries = [reference.summaries[index] for index in at]
    data = _learner_side(schedule, beliefs, at)
    shape = data["possible"].shape
    by_outcome = {
        "batch": [each.probability for each in summaries],
        "mcse": [each.mcse for each in summaries],
        "batch_prediction": [each.estimates["prediction"].mean for each in summaries],
    }
    for name, values in by_outcome.items():
        data[name] = data["possible"].copy(data=np.reshape(values, shape)).where(data["possible"])
    identified = np.array([each.estimates["prediction"].identified for each in summaries], bool)
    data["identified"] = data["possible"].copy(data=identified.reshape(shape))
    data["trusted"] = ("trial", np.array([not each.faults(target) for each in summaries], bool))
    for name in ("rhat", "ess", "draws"):
        data[name] = ("trial", [getattr(each, name) for each in summaries])

    for quantity in _quantities(learner):
        in_model = quantity.name in [each.name for each in learner.required_model.quantities]
        estimates = [each.estimates[quantity.name] for each in summaries] if in_model else []
        data[quantity.name] = _beside(quantity, schedule, beliefs, at, estimates)
    return data


def _every_trial(schedule: Schedule, learner: Learner, beliefs: dict[str, Any], both: xr.Dataset) -> xr.Dataset:
    """For figures: the learner on all trials, thinned if they are very many, beside what `_compared` gave."""
    evenly = np.arange(0, len(schedule), -(-len(schedule) // DRAWN_TRIALS))
    at = np.union1d(evenly, both["trial"].values - 1).astype(int)
    data = _learner_side(schedule, beliefs, at)
    data["compared"] = data["trial"].isin(both["trial"])
    data["trusted"] = both["trusted"].reindex(trial=data["trial"], fill_value=True)
    data = data.assign(batch=both["batch"], mcse=both["mcse"])
    for quantity in _quantities(learner):
        alone = _beside(quantity, schedule, beliefs, at, []).assign_coords(trial=data["trial"])
        data[quantity.name] = alone.where(~data["compared"], both[quantity.name].reindex_like(alone))
        data[quantity.name].attrs = alone.attrs
    return data


def _sizes_by_run(judgement: Judgement) -> xr.Dataset:
    """Each claim's size in each run. The posterior's is NaN in the runs that it could not afford."""
    claims = list(judgement.claims())
    runs = judgement.learner.runs
    batch = [np.r_[each.posterior.by_run, [np.nan] * (runs - len(each.posterior.by_run))] for each in claims]
    columns = {
        "effect": ("row", np.array([each.effect for each in claims], object)),
        "claim": ("row", np.array([each.text for each in claims], object)),
        "streaming": (("row", "run"), judgement.learner.measures.size),
        "batch": (("row", "run"), batch),
    }
    return xr.Dataset(columns, {"run": np.arange(runs) + 1})


def _quantities(learner: Learner) -> list[Quantity]:
    """Those of either side. The learner's title and view prevail."""
    return list({each.name: each for each in (*learner.required_model.quantities, *learner.quantities)}.values())


def _learner_side(schedule: Schedule, beliefs: dict[str, Any], at: Array) -> xr.Dataset:
    data = describe([schedule]).isel(run=0, trial=at, drop=True)
    for name, output in {"streaming": "probability", "streaming_prediction": "prediction"}.items():
        data[name] = data["possible"].copy(data=beliefs[output][0, at]).where(data["possible"])
    return data


def _beside(
    quantity: Quantity, schedule: Schedule, beliefs: dict[str, Any], at: Array, estimates: list[Estimate]
) -> xr.DataArray:
    """One quantity's statistics on both sides. A side that has no such quantity is NaN."""
    nothing = np.full((len(at), *shape_of(quantity, schedule)), np.nan)
    mean = sd = nothing
    if quantity.name in beliefs:
        mean, sd = (part[0, at] for part in moments(beliefs[quantity.name]))
    batch = Estimate(*[nothing] * len(Estimate._fields))
    if estimates:
        batch = Estimate(*map(np.array, zip(*estimates, strict=True)))
    scale = np.where((batch.sd > 0) & (batch.identified == 1), batch.sd, np.nan)
    return belief_array(
        quantity,
        schedule,
        ["trial"],
        streaming_mean=mean,
        streaming_sd=sd,
        batch_mean=batch.mean,
        batch_sd=batch.sd,
        mcse=batch.mcse,
        rhat=batch.rhat,
        ess=batch.ess,
        error_sds=(mean - batch.mean) / scale,
        sd_ratio=sd / scale,
        batch_low=batch.low,
        batch_high=batch.high,
        identified=batch.identified,
    )
