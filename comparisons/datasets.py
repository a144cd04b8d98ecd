"""From plain arrays to labelled xarray objects, and from those to the tidy tables that are written as CSV."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from cuewise.generative.trials import Array, Schedule, stack
from cuewise.inference.learner import Belief
from cuewise.inference.quantities import Quantity


def moments(belief: Array | Belief) -> Belief:
    """A belief's mean and sd; a point estimate has no sd."""
    return belief if isinstance(belief, Belief) else Belief(belief, np.full(np.shape(belief), np.nan))


def labelled(quantity: Quantity, schedule: Schedule, leading: Sequence[str], values: Array) -> xr.DataArray:
    coords = _coords(quantity, schedule)
    return xr.DataArray(values, dims=[*leading, *coords], coords=coords)


def _coords(quantity: Quantity, schedule: Schedule) -> dict[str, list]:
    return {axis.name: list(axis.labels(schedule)) for axis in quantity.axes}


def belief_array(quantity: Quantity, schedule: Schedule, leading: Sequence[str], **statistics: Array) -> xr.DataArray:
    """One quantity's statistics along a dimension "statistic"."""
    coords = _coords(quantity, schedule) | {"statistic": list(statistics)}
    values = np.stack(list(statistics.values()), -1, dtype=float)
    attrs = {"title": quantity.title, "kind": quantity.kind, "view": quantity.view}
    return xr.DataArray(values, coords, [*leading, *coords], attrs=attrs)


def describe(by_run: Sequence[Schedule]) -> xr.Dataset:
    """What happened on each trial of one group's runs."""
    first = by_run[0]
    trials = stack([each.trials for each in by_run])
    dims = ("run", "trial")
    return xr.Dataset(
        {
            "stage": (dims, np.array([each.stages for each in by_run], object)),
            "cues": (dims, np.array([each.labels for each in by_run], object)),
            "possible": ((*dims, "outcome"), trials.possible),
            "feedback": ((*dims, "outcome"), np.where(trials.feedback, trials.outcomes, np.nan)),
        },
        {"trial": np.arange(len(first)) + 1, "cue": list(first.cues), "outcome": list(first.outcomes)}
        | {"run": np.arange(len(by_run)) + 1},
    )


def join_groups(groups: Mapping[str, xr.Dataset]) -> xr.Dataset:
    """Groups along a new dimension. A group that lacks a trial has no possible outcome on it.

    Each is copied straight to its place, since `xarray.concat` would first make a padded copy of every one.
    """
    parts = list(groups.values())
    shared = xr.merge([each.coords.to_dataset() for each in parts], join="outer", compat="no_conflicts")
    joined = {}
    for name, first in parts[0].data_vars.items():
        kind = np.result_type(*(each[name].dtype for each in parts))
        shape = [shared.sizes.get(dim, size) for dim, size in first.sizes.items()]
        if kind.kind in "iu" and any(list(each[name].shape) != shape for each in parts):
            kind = np.dtype(float)
        whole = np.full((len(parts), *shape), {"b": False, "O": "", "f": np.nan}.get(kind.kind, 0), kind)
        for row, each in zip(whole, parts, strict=True):
            places = [_places(each.get_index(dim), shared.get_index(dim)) for dim in first.dims]
            row[np.ix_(*places)] = each[name].transpose(*first.dims).values
        joined[name] = (("group", *first.dims), whole, first.attrs)
    return xr.Dataset(joined, {**shared.coords, "group": np.array(list(groups), object)})


def _places(own: pd.Index, whole: pd.Index) -> Array:
    return np.arange(len(own)) if own.equals(whole) else whole.get_indexer(own)


def _unpadded(data: xr.Dataset) -> list[xr.Dataset]:
    """The data in parts that hold little padding: whole, or else group by group, each up to its last trial."""
    real = data["possible"].any([dim for dim in data["possible"].dims if dim not in ("group", "trial")])
    if real.mean() > 0.5 or not real.any():
        return [data]
    ends = [np.flatnonzero(row).max(initial=-1) + 1 for row in real.transpose("group", "trial").values]
    return [data.isel(group=slice(index, index + 1), trial=slice(end)) for index, end in enumerate(ends) if end]


def quantities(data: xr.Dataset) -> list[str]:
    return [str(name) for name, each in data.items() if "statistic" in each.dims]


def _keys(data: xr.Dataset) -> list[str]:
    return [name for name in ("group", "run", "trial") if name in data.dims]


def choice_table(data: xr.Dataset, columns: list[str]) -> pd.DataFrame:
    """One row for each possible outcome of each trial."""
    dims = [*_keys(data), "outcome"]
    places = dict(zip(dims, np.nonzero(data.variables["possible"].transpose(*dims).values), strict=True))
    arrays = {name: data.variables[name] for name in (*_keys(data), "stage", "cues", "outcome", *columns)}
    return pd.DataFrame(
        {name: each.values[tuple(places[str(dim)] for dim in each.dims)] for name, each in arrays.items()}
    )


def belief_table(data: xr.Dataset) -> pd.DataFrame:
    """One row for each element of each quantity on each trial, with a column for each statistic."""
    return pd.concat(map(_belief_rows, _unpadded(data)), ignore_index=True)


def _belief_rows(data: xr.Dataset) -> pd.DataFrame:
    keys = _keys(data)
    frames = []
    for name in quantities(data):
        axes = [str(dim) for dim in data[name].dims if dim not in (*keys, "statistic")]
        table = data[name].to_dataset("statistic").assign(possible=data["possible"].any("outcome"))
        frame = table.to_dataframe([*keys, *axes]).reset_index()
        # An axis that belongs to one quantity is named after it, as "hidden_weight_value"; its rows say "value".
        others = [axis for axis in axes if axis not in ("cue", "outcome")]
        further = [axis.removeprefix(f"{name}_") + "=" + frame[axis].astype(str) for axis in others]
        index = further[0].str.cat(further[1:], sep=";") if len(further) > 1 else next(iter(further), None)
        frames.append(frame.assign(quantity=name, index=index)[frame["possible"]])
    statistics = list(data["statistic"].values) if frames else []
    columns = [*keys, "quantity", "cue", "outcome", "index", *statistics]
    whole = pd.concat([frame.reindex(columns=columns) for frame in frames]) if frames else pd.DataFrame(columns=columns)
    place = {group: number for number, group in enumerate(data["group"].values)}
    return whole.sort_values(
        keys, key=lambda column: column.map(place) if column.name == "group" else column, kind="stable"
    ).reset_index(drop=True)
