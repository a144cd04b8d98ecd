"""The usual figure of a quantity: the learner's mean over trials, on the posterior's mean and band."""

from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from cuewise.comparisons.plots.palette import label_colours
from cuewise.comparisons.plots.stage_marks import mark_trials
from cuewise.comparisons.plots.stripes import stripe
from cuewise.comparisons.plots.style import (
    GREY,
    MANY,
    Labels,
    legend,
    literal,
    most_columns,
    name_panel,
    note_left_out,
    own_trials,
    panels,
)

MAX_PLACES = 36  # panels: enough for every built-in design
LEARNER: dict[str, Any] = {"linewidth": 2}
# The white gaps show a posterior that runs along its learner's line.
DASHES: dict[str, Any] = {"linewidth": 1, "linestyle": (0, (3, 2)), "gapcolor": "white", "zorder": 2.1}
MARKS: dict[str, Any] = {"marker": "o", "markerfacecolor": "none", "linestyle": "", "clip_on": False}


def lines(data: xr.Dataset, name: str, labels: Labels) -> Figure:
    """A quantity by trial: a line for each label of one axis, and a panel for each of the rest."""
    dims = list(labels)
    # More than two posterior bands would hide each other, so then each label of the first axis gets its own panel.
    crowded = "batch" in data and bool(dims) and len(labels[dims[0]]) > 2
    lined = next(iter(dims[crowded:]), None)
    coloured = lined if lined and (data.sizes[lined] > 1 or not crowded) else next(iter(dims), None)
    colours = label_colours(data, coloured) if coloured else {}
    drawn = [{lined: label} for label in labels[lined]] if lined else [{}]
    groups = list(own_trials(data))
    others = {dim: labels[dim] for dim in dims if dim != lined}
    places = []
    for place, (group, group_data) in product(product(*others.values()), groups):
        title = ", ".join(filter(None, [group, *map("{} {}".format, others, place)]))
        places.append((title, group_data, dict(zip(others, place, strict=True))))
    shown = places[:MAX_PLACES]
    figure, grid = panels(len(shown), _columns(len(shown), len(groups)), 2.9 if len(shown) == 1 else 2.4, sharey=True)
    key: dict[Any, Any] = {}
    sources: dict[str, Any] = {}
    for axes, (title, group_data, panel) in zip(grid, shown, strict=True):
        quantity, possible = group_data[name], group_data["possible"]
        for number, line in enumerate(drawn):
            label = (panel | line).get(coloured or "")
            colour = colours.get(label, GREY)
            in_play = _at(possible, panel | line) if "outcome" in dims else True
            marks = MARKS | {"markersize": 4.5 + 2 * number} if "compared" in data else None  # rings that can nest
            sources |= _draw_belief(axes, quantity, panel | line, colour, in_play, marks)
            if coloured == lined and lined:
                key[label] = Line2D([], [], color=colour, **LEARNER)
        mark_trials(axes, group_data, shade=False)
        name_panel(axes, title)
    for axes, source in product(grid, ("learner", "posterior")):  # now that the shared y axis is known
        stripe(axes, [line for line in axes.lines if line.get_label() == source])
    figure.supylabel(literal(data[name].attrs["title"]), fontsize="medium")
    legend(figure, key | sources, lined if key else None)
    note_left_out(figure, "panel", [title for title, _, _ in places[MAX_PLACES:]])
    return figure


def _columns(count: int, groups: int) -> int:
    """Groups stand side by side, each in its own columns, where they fit."""
    most = min(most_columns(), 2 if count in (2, 4) else 3 if count < 7 or count == 9 else 4)
    return most - most % groups if groups <= most else most


def _at(array: xr.DataArray, labels: dict[str, Any]) -> np.ndarray:
    """The values at these labels, on those axes that the array has. `sel` takes longer than it does to plot them."""
    places = {dim: array.get_index(dim).get_loc(label) for dim, label in labels.items() if dim in array.dims}
    return array.variable.isel(places).values


def _draw_belief(
    axes: Axes, quantity: xr.DataArray, labels: dict[str, Any], colour: str, in_play: Any, marks: dict[str, Any] | None
) -> dict[str, Any]:
    """Draw the line of these labels, with its band on the trials that are `in_play`, and return the legend's entries.

    A posterior that is known only at some trials is drawn as `marks`, since a line would invent the rest.
    """
    trials = quantity.get_index("trial").to_numpy()
    statistics = dict(zip(quantity.get_index("statistic"), _at(quantity, labels).T, strict=True))
    ink: dict[str, Any] = {"color": colour, "rasterized": len(trials) > MANY}
    if "run" in quantity.dims:
        axes.plot(trials, statistics["mean"].mean(1), label="learner", **ink, **LEARNER)
        return {}
    mean, low, high = (
        np.where(statistics["identified"] == 1, statistics[f"batch_{each}"], np.nan) for each in ("mean", "low", "high")
    )
    key: dict[str, Any] = {}
    if np.isfinite(statistics["streaming_mean"]).any():
        axes.plot(trials, statistics["streaming_mean"], label="learner", **ink, **LEARNER)
        key["learner"] = Line2D([], [], color=GREY, **LEARNER)
    has_band = np.isfinite(statistics["batch_low"]).any() and quantity.attrs["kind"] != "probability"
    if np.isfinite(statistics["batch_mean"]).any():
        style = marks or DASHES | {"label": "posterior"}
        axes.plot(trials, mean, **ink, **style)
        key["posterior"] = Line2D([], [], color=GREY, **style)
    if has_band and marks:
        shown = in_play & np.isfinite(low)
        axes.vlines(trials[shown], low[shown], high[shown], alpha=0.25, linewidth=3, **ink)
    elif has_band:
        axes.fill_between(trials, low, high, where=in_play & np.isfinite(low), alpha=0.15, linewidth=0, **ink)
    if has_band:
        key["90% band"] = Patch(color=GREY, alpha=0.2, linewidth=0)
    return key
