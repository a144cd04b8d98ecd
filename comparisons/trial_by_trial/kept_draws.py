"""The draws behind a comparison's reference, as ArviZ takes them."""

from collections import defaultdict
from typing import Any

import numpy as np
import xarray as xr

from cuewise.comparisons.choices.of_posterior import References
from cuewise.comparisons.datasets import join_groups, labelled
from cuewise.generative.errors import InputError, argument, unknown
from cuewise.generative.trials import Array
from cuewise.inference.quantities import PREDICTION, Quantity

SAMPLE_STATS = (
    Quantity("diverging", (), "Divergent"),
    Quantity("nuts_energy", (), "Energy"),
    Quantity("witness", (), "Witness"),
)


def draws_tree(references: References) -> xr.DataTree:
    """The kept draws as an ArviZ DataTree, with each trial's thinning factor in `constant_data`."""
    nodes: dict[str, dict[str, xr.Dataset]] = defaultdict(dict)
    schedules = references.runs[1]
    for group, schedule in enumerate(schedules):
        reference = references.sequences[1, group]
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
