"""Figures of a learner's beliefs and choices, over its reference where there is one.

They are drawn from a result's `data` alone, by each quantity's shape and declared view, so a new model needs no
figure code.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from cuewise.comparisons.datasets import choice_table, quantities
from cuewise.comparisons.plots import belief_heatmaps, belief_lines
from cuewise.comparisons.plots.style import (
    COLOURS,
    GREY,
    MANY,
    Chosen,
    colour_of,
    legend,
    literal,
    mark_trials,
    name_panel,
    own_trials,
    panels,
)
from cuewise.comparisons.verdicts.rules import ERRORS
from cuewise.generative import arguments
from cuewise.generative.errors import InputError, unknown

MAX_TESTS = 24
LEARNER_DOT: dict[str, Any] = {"marker": "o", "markersize": 3.5, "linestyle": ""}
POSTERIOR_RING: dict[str, Any] = {"marker": "o", "markersize": 7.5, "linestyle": "", "markerfacecolor": "none"}


class View(NamedTuple):
    draw: Callable[[xr.Dataset, str, Chosen], Figure]
    when: str  # for its caption


LINES = View(belief_lines.lines, "before the feedback of each trial")
VIEWS = {
    "raster": View(belief_heatmaps.raster, "before the feedback of each trial. Grey marks a trial without a value"),
    "final": View(
        belief_heatmaps.final, "as the last trial begins. An empty pale cell is 0, and a grey one does not apply"
    ),
    "record": View(belief_heatmaps.record, "as the learner chose it after the feedback of each trial"),
}


def view(quantity: xr.DataArray) -> View:
    return VIEWS.get(quantity.attrs.get("view", ""), LINES)


def plot(data: xr.Dataset, what: str, cues: Sequence[str] | None, outcomes: Sequence[str] | None) -> Figure:
    """The figure of this name, or of this quantity."""
    what = str(what)
    cues = arguments.names("cues", cues)
    outcomes = arguments.names("outcomes", outcomes)
    for dim, chosen in (("cue", cues), ("outcome", outcomes)):
        for name in chosen or ():
            if name not in data[dim].values:
                raise unknown(dim, name, data[dim].values.tolist())
    if what in quantities(data):
        return view(data[what]).draw(data, what, {"cue": cues, "outcome": outcomes})
    drawers = {"choices": learning, "tests": tests} | ({"gap": gap} if "batch" in data else {})
    if what not in drawers:
        raise unknown("figure", what, [*drawers, *quantities(data)])
    return drawers[what](data)


def _sides(data: xr.Dataset) -> dict[str, dict[str, Any]]:
    """The columns of choice probabilities, each with its marker."""
    return {"batch": POSTERIOR_RING, "streaming": LEARNER_DOT} if "batch" in data else {"probability": LEARNER_DOT}


def _marker_key(data: xr.Dataset) -> dict[Any, Any]:
    marks = {"learner": LEARNER_DOT, "posterior": POSTERIOR_RING} if "batch" in data else {}
    return {name: Line2D([], [], color=GREY, **style) for name, style in marks.items()}


def learning(data: xr.Dataset) -> Figure:
    """On trials with feedback, the probability of choosing the outcome that came, by kind of trial."""
    sides = _sides(data)
    single = data.sizes["outcome"] == 1
    table = choice_table(data, [*sides, "feedback"])
    table = table[table["feedback"].notna() & ((table["feedback"] != 0) | single)]
    kinds = table["cues"] if single else table["cues"] + " → " + table["outcome"]
    table = table.assign(kind=kinds if kinds.nunique() <= len(COLOURS) else "any trial")
    colours = dict(zip(table["kind"].unique(), COLOURS, strict=False))
    groups = list(own_trials(data))
    figure, grid = panels(len(groups), 1, 3.2, sharey=True)
    for axes, (title, own) in zip(grid, groups, strict=True):
        for kind, rows in table[table["group"] == own["group"].item()].groupby("kind"):
            means = rows.groupby("trial")[list(sides)].mean()
            for column, style in sides.items():
                axes.plot(means.index, means[column], color=colours[kind], rasterized=len(table) > MANY, **style)
        mark_trials(axes, own)
        axes.set(ylim=(-0.03, 1.03), ylabel=f"P({literal(data['outcome'].item())})" if single else "P(correct)")
        name_panel(axes, title)
    legend(figure, {kind: Patch(color=colour) for kind, colour in colours.items()} | _marker_key(data))
    return figure


def tested(data: xr.Dataset) -> pd.DataFrame:
    """The mean choice probabilities of each kind of trial that has cues and no feedback."""
    sides = list(_sides(data))[::-1]
    table = choice_table(data, [*sides, "feedback"])
    table = table[table["feedback"].isna() & ~table["cues"].isin(["", "-"])]
    return table.groupby(["group", "stage", "cues", "outcome"], sort=False)[sides].mean().reset_index()


def tests(data: xr.Dataset) -> Figure:
    table = tested(data)
    if table.empty:
        raise InputError("the design has no test trials to draw")
    names = table["cues"]
    for column in ("stage", "group"):
        names = names + "\n" + table[column] if table[column].nunique() > 1 else names
    table = table.assign(place=names.factorize()[0]).query("place < @MAX_TESTS")
    outcomes = table["outcome"].unique()
    figure, (axes,) = panels(1, height=3)
    key: dict[Any, Any] = {}
    for number, outcome in enumerate(outcomes):
        rows = table[table["outcome"] == outcome]
        colour = colour_of(data["outcome"], outcome)
        width = 0.7 / len(outcomes)
        places = rows["place"] + (number - (len(outcomes) - 1) / 2) * width
        key[outcome] = axes.bar(places, rows.get("streaming", rows.get("probability")), width * 0.92, color=colour)
        if "batch" in rows:
            ring = axes.plot(places, rows["batch"], "o", color="black", markerfacecolor="white", clip_on=False)[0]
    shown = [literal(name) for name in names.unique()[:MAX_TESTS]]
    axes.set_xticks(range(len(shown)), shown, rotation=90 * (len(shown) > 8))
    axes.set(ylim=(0, 1), ylabel="Choice probability", xlabel="Test trial")
    legend(figure, key | ({"posterior": ring} if "batch" in table else {}), "outcome")
    return figure


def gap(data: xr.Dataset) -> Figure:
    """The largest difference in choice probability on each trial, beside what Monte Carlo error could explain."""
    groups = list(own_trials(data))
    figure, grid = panels(len(groups), 1, 2.6, sharey=True)
    key: dict[Any, Any] = {}
    for axes, (title, own) in zip(grid, groups, strict=True):
        trials = own["trial"].values
        largest = abs(own["streaming"] - own["batch"]).max("outcome").values
        noise = ERRORS * own["mcse"].max("outcome")
        doubtful = ~own["trusted"].values
        style = "o" if "compared" in data else ".-"  # a line would invent the trials that were left out
        key["gap"] = axes.plot(trials, largest, style, color=COLOURS[0], linewidth=0.8, rasterized=len(trials) > MANY)[
            0
        ]
        edges = np.c_[trials - 0.5, trials + 0.5, trials + 0.5].ravel()
        heights = np.c_[noise, noise, np.full(len(trials), np.nan)].ravel()
        key[f"{ERRORS} × MCSE"] = axes.fill_between(
            edges, 0, heights, color="0.75", linewidth=0, rasterized=len(trials) > MANY
        )
        if doubtful.any():
            key["untrusted"] = axes.plot(trials[doubtful], largest[doubtful], "x", color=COLOURS[1])[0]
        mark_trials(axes, own)
        axes.set_ylabel("|learner − posterior|")
        name_panel(axes, title)
    grid[0].set_ylim(0, max(grid[0].get_ylim()[1], 0.01))
    legend(figure, key)
    return figure
