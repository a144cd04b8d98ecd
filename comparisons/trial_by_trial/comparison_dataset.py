"""Labelling the two sides of a comparison, and the draws behind its reference."""

from collections import defaultdict
from typing import Any

import numpy as np
import xarray as xr

from cuewise.comparisons.datasets import belief_array, describe, join_groups, labelled, moments
from cuewise.comparisons.trial_by_trial.adaptive_sampling import References
from cuewise.comparisons.verdicts.claim_sizes import Judgement
from cuewise.generative.errors import InputError, argument, unknown
from cuewise.generative.trials import Array, Schedule
from cuewise.inference.learner import Learner
from cuewise.inference.quantities import PREDICTION, Quantity, shape_of
from cuewise.inference.reference.estimates import Estimate
from cuewise.inference.reference.summaries import Reference

DRAWN_TRIALS = 2000  # more than a figure can tell apart
SAMPLE_STATS = (
    Quantity("diverging", (), "Divergent"),
    Quantity("nuts_energy", (), "Energy"),
    Quantity("witness", (), "Witness"),
)


def compared(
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


def every_trial(schedule: Schedule, learner: Learner, beliefs: dict[str, Any], both: xr.Dataset) -> xr.Dataset:
    """For figures: the learner on all trials, thinned if they are very many, beside what `compared` gave."""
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


def sizes_by_run(judgement: Judgement) -> xr.Dataset:
    """Each claim's size on both sides, in each run. The posterior's is NaN in the runs that it could not afford."""
    rows = judgement.rows()
    dims = ("row", "run")
    batch = np.full_like(judgement.streaming.size, np.nan)
    batch[:, : judgement.batch.size.shape[1]] = judgement.batch.size
    sizes = {"streaming": (dims, judgement.streaming.size), "batch": (dims, batch)}
    names = {name: ("row", np.array([row[name] for row in rows], object)) for name in ("effect", "claim")}
    return xr.Dataset(names | sizes, {"run": np.arange(judgement.runs) + 1})


def _quantities(learner: Learner) -> list[Quantity]:
    """Those of either side. The learner's title and view prevail."""
    return list({each.name: each for each in (*learner.required_model.quantities, *learner.quantities)}.values())


def _learner_side(schedule: Schedule, beliefs: dict[str, Any], at: Array) -> xr.Dataset:
    data = describe(schedule).isel(trial=at)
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


def draws_tree(references: References, schedules: list[Schedule]) -> xr.DataTree:
    """The kept draws as an ArviZ DataTree, with each trial's thinning factor in `constant_data`."""
    nodes: dict[str, dict[str, xr.Dataset]] = defaultdict(dict)
    for schedule, reference in zip(schedules, references.groups, strict=True):
        if not reference.summaries:
            continue
        at, rows = zip(*sorted(reference.summaries.items()), strict=True)
        coords = {"trial": np.array(at) + 1}
        lengths = [row.kept["prediction"].shape[-1] for row in rows]
        # Thinned trials keep the same number of draws, but for a few more at a cap that is no multiple of the first.
        length = max(lengths) if references.budget.first_thinning is None else min(lengths)
        nodes["constant_data"][schedule.group] = xr.Dataset(
            {
                "thinning": ("trial", [references.budget.thinning(row.draws) for row in rows]),
                "draws": ("trial", [row.draws for row in rows]),
            },
            coords,
        )
        contents = {"posterior": (PREDICTION, *reference.model.quantities)}
        if recorded := tuple(each for each in SAMPLE_STATS if each.name in rows[0].kept):
            contents["sample_stats"] = recorded
        for node, quantities in contents.items():
            arrays = {
                each.name: labelled(
                    each, schedule, ("chain", "draw", "trial"), _stacked([row.kept[each.name] for row in rows], length)
                )
                for each in quantities
            }
            data = xr.Dataset(arrays, coords)
            nodes[node][schedule.group] = data.assign_coords(chain=range(data.sizes["chain"]), draw=range(length))

    def joined(groups: dict[str, xr.Dataset]) -> xr.Dataset:
        whole = join_groups(groups) if len(schedules) > 1 else next(iter(groups.values()))
        return _for_arviz(whole).transpose("chain", "draw", "trial", ..., missing_dims="ignore")

    tree = xr.DataTree.from_dict({node: joined(groups) for node, groups in nodes.items()})
    tree["posterior"].attrs.update(
        sampler=references.chosen.sampler.summary, thinning=references.budget.first_thinning or 1
    )
    return tree


def one_trial(tree: Any, groups: list[str], trial: int, group: str | None) -> xr.DataTree:
    """The part of a `draws_tree` that is about one trial of one of its `groups`."""
    if group is None and len(groups) > 1:
        raise InputError(f"this design has groups; name one of {', '.join(groups)} with {argument('group')}")
    if group is not None and str(group) not in groups:
        raise unknown("group", group, groups)
    place = {"trial": trial} | ({"group": str(group)} if len(groups) > 1 else {})
    missing = InputError(f"trial {trial!r} was not compared; the column `trial` of `choices` has those that were")
    if not isinstance(trial, int | np.integer):
        raise missing
    try:
        nodes = {name: node.to_dataset().sel(place, drop=True) for name, node in tree.children.items()}
    except KeyError:
        raise missing from None
    if nodes["constant_data"]["draws"].isnull():
        raise missing
    kept = -(-int(nodes["constant_data"]["draws"]) // int(nodes["constant_data"]["thinning"]))
    return xr.DataTree.from_dict(
        {name: _for_arviz(node).isel(draw=slice(kept), missing_dims="ignore") for name, node in nodes.items()}
    )


def _for_arviz(data: xr.Dataset) -> xr.Dataset:
    """The sampler's statistics as ArviZ expects them. It indexes with `diverging`, so padding there is false."""
    if "diverging" in data:
        data = data.assign(diverging=data["diverging"] == 1)
    return data.rename(nuts_energy="energy") if "nuts_energy" in data else data


def _stacked(kept: list[Array], length: int) -> Array:
    """Each trial's draws (..., chain, draw) as one array (chain, draw, trial, ...), cut or padded with NaN."""
    whole = np.full((len(kept), *kept[0].shape[:-1], length), np.nan)
    for row, draws in zip(whole, kept, strict=True):
        row[..., : draws.shape[-1]] = draws[..., :length]
    return np.moveaxis(whole, (-2, -1), (0, 1))
