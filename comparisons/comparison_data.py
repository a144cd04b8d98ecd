"""Labelling the two sides of a comparison, and the draws behind its reference."""

from collections import defaultdict
from typing import Any

import numpy as np
import xarray as xr

from cuewise.comparisons.labelling import belief_array, describe, join_groups, labelled, moments
from cuewise.comparisons.references import References
from cuewise.generative.trials import Array, Schedule
from cuewise.inference.learner import Learner
from cuewise.inference.quantities import PREDICTION, Quantity, shape_of
from cuewise.inference.reference import Estimate, Reference


def compared(
    schedule: Schedule, learner: Learner, beliefs: dict[str, Any], reference: Reference, target: float
) -> xr.Dataset:
    """One group's learner and reference, on the trials that the reference has."""
    at = np.array(sorted(reference.rows), int)
    rows = [reference.rows[index] for index in at]
    data = describe(schedule).isel(trial=at)
    by_outcome = {
        "streaming": beliefs["probability"][0, at],
        "batch": [row.probability for row in rows],
        "mcse": [row.mcse for row in rows],
    }
    for name, values in by_outcome.items():
        data[name] = data["possible"].copy(data=np.reshape(values, data["possible"].shape)).where(data["possible"])
    identified = np.array([row.estimates["prediction"].identified for row in rows], bool)
    data["identified"] = data["possible"].copy(data=identified.reshape(data["possible"].shape))
    data["trusted"] = ("trial", np.array([not row.faults(target) for row in rows], bool))
    for name in ("rhat", "ess", "draws"):
        data[name] = ("trial", [getattr(row, name) for row in rows])

    theirs = {each.name: each for each in learner.model.quantities}
    for quantity in (theirs | {each.name: each for each in learner.quantities}).values():
        shape = (len(at), *shape_of(quantity, schedule))
        nothing = np.full(shape, np.nan)  # for the side that has no such quantity
        mean, sd = (
            (part[0, at] for part in moments(beliefs[quantity.name])) if quantity.name in beliefs else [nothing] * 2
        )
        found = [row.estimates[quantity.name] for row in rows] if quantity.name in theirs else []
        batch = Estimate(*map(np.array, zip(*found, strict=True))) if found else Estimate(*[nothing] * 8)
        data[quantity.name] = _beside(quantity, schedule, mean, sd, batch)
    return data


def _beside(quantity: Quantity, schedule: Schedule, mean: Array, sd: Array, batch: Estimate) -> xr.DataArray:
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
        if not reference.rows:
            continue
        at, rows = zip(*sorted(reference.rows.items()), strict=True)
        coords = {"trial": np.array(at) + 1}
        longest = max(row.kept["prediction"].shape[-1] for row in rows)
        nodes["constant_data"][schedule.group] = xr.Dataset(
            {
                "thinning": ("trial", [references.thinning(row.draws) for row in rows]),
                "draws": ("trial", [row.draws for row in rows]),
            },
            coords,
        )
        contents = {"posterior": (PREDICTION, *reference.model.quantities)}
        if "diverging" in rows[0].kept:
            contents["sample_stats"] = (Quantity("diverging", (), "Divergent"),)
        for node, quantities in contents.items():
            arrays = {
                each.name: labelled(
                    each, schedule, ("chain", "draw", "trial"), _stacked([row.kept[each.name] for row in rows], longest)
                )
                for each in quantities
            }
            data = xr.Dataset(arrays, coords)
            nodes[node][schedule.group] = data.assign_coords(chain=range(data.sizes["chain"]), draw=range(longest))

    def joined(groups: dict[str, xr.Dataset]) -> xr.Dataset:
        whole = join_groups(groups) if len(schedules) > 1 else next(iter(groups.values()))
        return whole.transpose("chain", "draw", "trial", ..., missing_dims="ignore")

    tree = xr.DataTree.from_dict({node: joined(groups) for node, groups in nodes.items()})
    tree["posterior"].attrs.update(sampler=references.sampler.summary, thinning=references.thinning(references.first))
    return tree


def _stacked(kept: list[Array], longest: int) -> Array:
    """Each trial's draws (..., chain, draw) as one array (chain, draw, trial, ...), padded with NaN."""
    whole = np.full((len(kept), *kept[0].shape[:-1], longest), np.nan)
    for row, draws in zip(whole, kept, strict=True):
        row[..., : draws.shape[-1]] = draws
    return np.moveaxis(whole, (-2, -1), (0, 1))
