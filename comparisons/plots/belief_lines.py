"""The usual figure of a quantity: the learner's mean over trials, on the posterior's mean and band."""

from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from cuewise.comparisons.plots.style import (
    COLOURS,
    GREY,
    MANY,
    MAX_PANELS,
    Chosen,
    colour_of,
    legend,
    literal,
    mark_trials,
    name_panel,
    own_trials,
    panels,
)

DASHES: dict[str, Any] = {"linewidth": 1.1, "linestyle": (0, (3, 2))}
MARKS: dict[str, Any] = {"marker": "o", "markersize": 4.5, "markerfacecolor": "none", "linestyle": "", "clip_on": False}


def lines(data: xr.Dataset, name: str, chosen: Chosen) -> Figure:
    """A quantity by trial: a colour for each label of one axis, and a panel for each of the rest."""
    dims = [str(dim) for dim in data[name].dims if dim not in ("group", "run", "trial", "statistic")]
    labels = {dim: list(dict.fromkeys(chosen.get(dim) or data[dim].values.tolist()[: len(COLOURS)])) for dim in dims}
    # More than two posterior bands would hide each other, so then each label of the first axis gets its own panel.
    crowded = "batch" in data and bool(dims) and len(labels[dims[0]]) > 2
    coloured = next(iter(dims[crowded:]), None)
    drawn = [{coloured: label} for label in labels.pop(coloured)] if coloured else [{}]
    places = list(product(own_trials(data), product(*labels.values())))[:MAX_PANELS]
    columns = 2 if len(places) in (2, 4) else 3 if len(places) < 7 or len(places) == 9 else 4
    figure, grid = panels(len(places), columns, 3.2 if len(places) == 1 else 2.4, sharey=True)
    key: dict[Any, Any] = {}
    sides: dict[str, Any] = {}
    for axes, ((group, own), place) in zip(grid, places, strict=True):
        panel = dict(zip(labels, place, strict=True))
        for line in drawn:
            colour = colour_of(data[coloured], line[coloured]) if coloured else COLOURS[0]
            belief = own[name].sel(panel | line)
            in_play = own["possible"].sel(outcome=belief["outcome"]).values if "outcome" in dims else True
            sides |= _draw_belief(axes, belief, colour, in_play, as_marks="compared" in data)
            key |= {label: Line2D([], [], color=colour) for label in line.values()}
        mark_trials(axes, own, shade=False)
        name_panel(axes, group, *(f"{dim} {label}" for dim, label in panel.items()))
    figure.supylabel(literal(data[name].attrs["title"]), fontsize="medium")
    legend(figure, key | sides, coloured)
    return figure


def _draw_belief(axes: Axes, belief: xr.DataArray, colour: str, in_play: Any, as_marks: bool) -> dict[str, Any]:
    """Draw one line, with its band on the trials that are `in_play`, and return the legend's entries for them.

    A posterior that is known only at some trials is drawn `as_marks`, since a line would invent the rest.
    """
    trials, many = belief["trial"].values, belief.sizes["trial"] > MANY
    if "run" in belief.dims:
        axes.plot(trials, belief.sel(statistic="mean").values.mean(0), color=colour, rasterized=many)
        return {}
    found = dict(zip(belief["statistic"].values, belief.values.T, strict=True))
    mean, low, high = (
        np.where(found["identified"] == 1, found[f"batch_{each}"], np.nan) for each in ("mean", "low", "high")
    )
    key: dict[str, Any] = {}
    if np.isfinite(found["streaming_mean"]).any():
        axes.plot(trials, found["streaming_mean"], color=colour, linewidth=1.6, rasterized=many)
        key["learner"] = Line2D([], [], color=GREY, linewidth=1.6)
    has_band = np.isfinite(found["batch_low"]).any() and belief.attrs["kind"] != "probability"
    if np.isfinite(found["batch_mean"]).any():
        style = MARKS if as_marks else DASHES
        axes.plot(trials, mean, color=colour, rasterized=many, **style)
        key["posterior"] = Line2D([], [], color=GREY, **style)
    if has_band and as_marks:
        shown = in_play & np.isfinite(low)
        axes.vlines(trials[shown], low[shown], high[shown], color=colour, alpha=0.25, linewidth=3, rasterized=many)
    elif has_band:
        axes.fill_between(
            trials, low, high, where=in_play & np.isfinite(low), color=colour, alpha=0.15, linewidth=0, rasterized=many
        )
    if has_band:
        key["90% band"] = Patch(color=GREY, alpha=0.2, linewidth=0)
    return key
