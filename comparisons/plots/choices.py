"""Figures of choices: trial by trial, on the tests, and their gap from the posterior's."""

from itertools import batched
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from cuewise.comparisons.datasets import choice_table
from cuewise.comparisons.plots.palette import TEST, TrialMarks, label_colours, stimulus_colours
from cuewise.comparisons.plots.stage_marks import mark_trials
from cuewise.comparisons.plots.style import (
    GREY,
    MANY,
    legend,
    literal,
    most_columns,
    name_panel,
    note_left_out,
    own_trials,
    panels,
    wrapped,
)
from cuewise.comparisons.verdicts.rules import ERRORS
from cuewise.generative.errors import InputError

MAX_TESTS = 48
FEW_TRIALS = 60  # up to which groups stand side by side
TALLEST = 4.5  # inches of bars, beyond which the tests take two columns
RING: dict[str, Any] = {"marker": "o", "markersize": 8, "linestyle": "", "markerfacecolor": "none"}


def _sources(data: xr.Dataset) -> list[str]:
    """The columns of choice probabilities: the learner's, and then any posterior's."""
    return ["streaming", "batch"] if "batch" in data else ["probability"]


def _is_test(table: pd.DataFrame) -> pd.Series:
    return table["feedback"].isna() & ~table["cues"].isin(["", "-"])


def learning(data: xr.Dataset) -> Figure:
    """On each trial, the probability of choosing what then came. With one outcome, that of expecting it, tests too."""
    sources = _sources(data)
    table = choice_table(data, [*sources, "feedback"])
    came = table["feedback"].fillna(0) != 0
    table["result"] = ("→ " + table["outcome"]).where(came, "→ nothing").where(table["feedback"].notna(), TEST)
    single = data.sizes["outcome"] == 1
    table = table[table["feedback"].notna() | _is_test(table)] if single else table[came]
    marks = TrialMarks(data, table["cues"].to_numpy(), table["result"].to_numpy())
    groups = list(own_trials(data))
    figure, grid = panels(len(groups), 2 if data.sizes["trial"] <= FEW_TRIALS else 1, 2.5, sharey=True)
    for axes, (title, group_data) in zip(grid, groups, strict=True):
        rows = table[table["group"] == group_data["group"].item()]
        by_kind = [rows["cues"].map(marks.colour), rows["result"].map(marks.shape)]
        means = rows.groupby([*by_kind, "trial"])[sources].mean()
        trials, values = means.index.get_level_values("trial").to_numpy(), means.to_numpy()
        kinds = means.groupby(level=["cues", "result"]).indices
        # Over several runs each kind of trial can come at any place, so their marks are set a little apart.
        apart = 0.6 / max(len(kinds), 1) if data.sizes.get("run", 1) > 1 else 0
        for number, ((colour, shape), own) in enumerate(sorted(kinds.items())):
            places = trials[own] + apart * (number - (len(kinds) - 1) / 2)
            style: dict[str, Any] = {"color": colour, "rasterized": len(table) > MANY, "clip_on": False}
            axes.plot(places, values[own, 0], marker=shape, markersize=4, linestyle="", **style)
            if "batch" in data:
                axes.plot(places, values[own, 1], **RING, **style)
        mark_trials(axes, group_data)
        axes.set_ylim(-0.03, 1.03)
        name_panel(axes, title)
    figure.supylabel(f"P({literal(data['outcome'].item())})" if single else "P(correct)", fontsize="medium")
    legend(figure, marks.key() | ({"posterior": Line2D([], [], color=GREY, **RING)} if "batch" in data else {}))
    return figure


def has_tests(data: xr.Dataset) -> bool:
    return bool(_is_test(choice_table(data, ["feedback"])).any())


def tested(data: xr.Dataset) -> pd.DataFrame:
    """The mean choice probabilities of each kind of trial that has cues and no feedback."""
    table = choice_table(data, [*_sources(data), "feedback"])
    kinds = table[_is_test(table)].groupby(["group", "stage", "cues", "outcome"], sort=False)
    return kinds[_sources(data)].mean().reset_index()


def tests(data: xr.Dataset) -> Figure:
    """A row for each kind of test trial, with a bar for each outcome."""
    table = tested(data).rename(columns={_sources(data)[0]: "learner"})
    if table.empty:
        raise InputError("the design has no test trials to draw")
    table["name"] = table["cues"]
    for column, joint in (("stage", " at "), ("group", " in ")):
        if table[column].nunique() > 1:
            table["name"] += joint + table[column]
    single = data.sizes["outcome"] == 1
    colours = stimulus_colours(data) if single else label_colours(data, "outcome")
    table["colour"] = table["cues" if single else "outcome"].map(colours)

    names = table["name"].unique().tolist()
    labels = {name: wrapped(name, 26) for name in names[:MAX_TESTS]}
    lines = max(label.count("\n") + 1 for label in labels.values())
    row_height = max(0.14 + 0.17 * lines, 0.1 + 0.1 * table["name"].value_counts().max())
    letters = max(len(line) for label in labels.values() for line in label.splitlines())
    columns = min(2, len(labels), most_columns(letters)) if row_height * len(labels) > TALLEST else 1
    rows = ceil(len(labels) / columns)
    figure, grid = panels(columns, columns, max(1.1, 0.3 + row_height * rows))
    for axes, in_column in zip(grid, batched(labels, rows), strict=True):
        _bars(axes, table[table["name"].isin(in_column)], in_column, numbered=single)
        axes.set_yticks(range(len(in_column)), [labels[name] for name in in_column])
        axes.set(xlim=(0, 1), ylim=(rows - 0.5, -0.5), xticks=[0, 0.5, 1])
        axes.set_xlabel(f"P({literal(data['outcome'].item())})" if single else "Choice probability")
    grid[0].set_ylabel("Test trial")
    key: dict[Any, Any] = {} if single else {each: Patch(color=colours[each]) for each in table["outcome"].unique()}
    if "batch" in table:
        key["posterior"] = Line2D([], [], color="black", **RING)
    legend(figure, key, None if single else "outcome")
    note_left_out(figure, "test", names[MAX_TESTS:])
    return figure


def _bars(axes: Axes, table: pd.DataFrame, names: tuple[str, ...], numbered: bool) -> None:
    """Bars can be `numbered` in a column at the right, so that a small difference can be read."""
    outcomes = table.groupby("name")["outcome"]
    count = outcomes.transform("size")
    thickness = 0.75 / count.max()
    places = table["name"].map(names.index) + (outcomes.cumcount() - (count - 1) / 2) * thickness
    axes.barh(places, table["learner"], 0.92 * thickness, color=table["colour"])
    if "batch" in table:
        axes.plot(table["batch"], places, "o", color="black", markerfacecolor="white", clip_on=False)
    if numbered:
        for place, value in zip(places, table["learner"], strict=True):
            where: dict[str, Any] = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
            axes.annotate(f"{value:.2f}", (1, place), (6, 0), va="center", **where)


def gap(data: xr.Dataset) -> Figure:
    """The largest difference in choice probability on each trial, beside what Monte Carlo error could explain."""
    groups = list(own_trials(data))
    figure, grid = panels(len(groups), 1, 2.6, sharey=True)
    key: dict[Any, Any] = {}
    for axes, (title, group_data) in zip(grid, groups, strict=True):
        trials, many = group_data["trial"].values, group_data.sizes["trial"] > MANY
        largest = abs(group_data["streaming"] - group_data["batch"]).max("outcome").values
        noise = ERRORS * group_data["mcse"].max("outcome")
        doubtful = ~group_data["trusted"].values
        style = "o" if "compared" in data else ".-"  # a line would invent the trials that were left out
        (key["gap"],) = axes.plot(trials, largest, style, color="black", linewidth=0.8, rasterized=many, clip_on=False)
        if (noise > 0).any():
            edges = np.c_[trials - 0.5, trials + 0.5, trials + 0.5].ravel()
            heights = np.c_[noise, noise, np.full(len(trials), np.nan)].ravel()
            key[f"{ERRORS} × MCSE"] = axes.fill_between(edges, 0, heights, color="0.75", linewidth=0, rasterized=many)
        if doubtful.any():
            (key["untrusted"],) = axes.plot(trials[doubtful], largest[doubtful], "x", color="red")
        mark_trials(axes, group_data, shade=False)
        axes.set_ylabel("|learner − posterior|")
        name_panel(axes, title)
    grid[0].set_ylim(0, max(grid[0].get_ylim()[1], 0.01))
    legend(figure, key)
    return figure
