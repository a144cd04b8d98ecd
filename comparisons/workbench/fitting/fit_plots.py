"""People against each fitted learner: learning curves, tests, and the spread between people.

Each figure is as wide as one column of a journal, so its text is printed at the size at which it is drawn.
"""

from collections.abc import Callable
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import same_color
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cuewise.comparisons.plots.style import GREY, MAX_PANELS, colours, column, legend_below, log_axis, wrapped
from cuewise.comparisons.workbench.fitting import averages
from cuewise.comparisons.workbench.fitting.averages import CHOICE, PEOPLE, RATING
from cuewise.generative.trials import Array

MAX_TESTS = 36
MAX_KINDS = 10
SERIES = (("o", "solid"), ("^", "dashed"), ("s", "dotted"), ("D", "dashdot"))  # people's marker, and learners' line
LINE = 0.135  # inches, for a line of small text

LEARNING = (
    "Learning curves: how often the outcome that followed was chosen, or the rating. n is the number of people behind "
    "each point, and the band is one standard error across them. curves.csv has every curve."
)
TESTS = (
    "Trials without feedback: the share of the choice that people made most, or the rating, with its standard error. "
    f"At most {MAX_TESTS} are drawn; tests.csv has every trial and response."
)
INDIVIDUALS = (
    "The spread between people. Each dot is what a fitted learner expects of the person on the line at that place. "
    "People's own values include chance, so they spread a little wider than even a true learner's."
)


class Kind(NamedTuple):
    """One kind of trial in one condition."""

    measure: str
    title: str
    people: pd.DataFrame  # (person, source)


def _colours(data: xr.Dataset) -> dict[str, Any]:
    """The colour of each learner. Black is kept for people."""
    others = [each for each in colours() if not same_color(each, "black")] or [GREY]
    return dict(zip(averages.sources(data)[1:], cycle(others)))


def _counted(n: pd.Series) -> str:
    return f"n = {n.min()} to {n.max()}" if n.max() > n.min() else f"n = {n.min()}"


def _joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))


def learning(data: xr.Dataset) -> Figure:
    groups = list(averages.curves(data).groupby(level=["measure", "stage", "condition"], sort=False))[:MAX_PANELS]
    columns = 1 if len(groups) <= 4 else 2
    figure, every = column(len(groups), columns, 1.75 if columns == 1 else 1.45)
    has_stages = set(data["stage"].values.flat) - {"", "all"}
    for axes, ((measure, stage, condition), points) in zip(every, groups, strict=True):
        series = list(points.groupby(level="series"))
        for (_, curve), (marker, line) in zip(series, SERIES, strict=False):
            _draw_curve(axes, curve, _colours(data), marker, line)
        if measure == RATING:
            keys = [Line2D([], [], color="black", marker=marker, ls=line, ms=2.5, lw=1) for marker, line in SERIES]
            names = [wrapped(name, 20) for name, _ in series]
            place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.2), "ncols": 2 // columns}
            axes.legend(keys[: len(names)], names, fontsize="x-small", frameon=False, borderaxespad=0, **place)
        else:
            axes.set_ylim(0, 1.03)
        axes.set_ylabel("Rating" if measure == RATING else "P(outcome chosen)", fontsize="small")
        axes.xaxis.set_major_locator(MaxNLocator(6 // columns, integer=True))
        title = _joined(stage if has_stages else "", condition, _counted(points.iloc[:, 2]))
        axes.set_title(wrapped(title, 40 if columns == 1 else 16), loc="left", fontsize="small")
    of_ratings = [axes for axes, ((measure, *_), _) in zip(every, groups, strict=True) if measure == RATING]
    limits = [end for axes in of_ratings for end in axes.get_ylim()]
    for axes in of_ratings:
        axes.set_ylim(min(limits), max(limits))
    entries: dict[str, Artist] = {PEOPLE: Line2D([], [], color="black", marker="o", ms=2.5, ls="")}
    entries |= {name: Line2D([], [], color=colour) for name, colour in _colours(data).items()}
    legend_below(figure, entries, "Trial of the stage")
    return figure


def _draw_curve(axes: Axes, curve: pd.DataFrame, learners: dict[str, Any], marker: str, line: str) -> None:
    trial = curve.index.get_level_values("trial")
    mean = curve.iloc[:, 0]
    error = curve.iloc[:, 1]
    axes.fill_between(trial, mean - error, mean + error, color="0.85", linewidth=0)
    axes.plot(trial, mean, marker, color="black", ms=2.5)
    lone_point = "_" if len(curve) == 1 else ""
    for place, colour in enumerate(learners.values(), 3):
        axes.plot(trial, curve.iloc[:, place], ls=line, marker=lone_point, color=colour, linewidth=1.2)


def _kinds(data: xr.Dataset) -> list[Kind]:
    """Each kind of test trial. Of the choices, it is the one that people made most over all the conditions."""
    tests = averages.at_tests(data)
    several_stages = tests.index.unique("stage").size > 1
    kinds = []
    for (measure, stage, cues), rows in tests.groupby(level=["measure", "stage", "cues"], sort=False):
        if measure == CHOICE:
            rows = rows.xs(rows[PEOPLE].groupby(level="response").mean().idxmax(), level="response", drop_level=False)
        for (response, condition), people in rows.groupby(level=["response", "condition"], sort=False):
            is_plain = measure == RATING and data.sizes["outcome"] == 1
            outcome = response.removeprefix("rating of ") if measure == RATING else response
            title = _joined(cues if is_plain else f"{cues} → {outcome}", condition)
            kinds.append(Kind(measure, f"{stage}: {title}" if several_stages else title, people))
    return kinds


def _axis_name(measure: str) -> str:
    return "Rating" if measure == RATING else "Share of choices"


def tests(data: xr.Dataset) -> Figure:
    kinds = _kinds(data)[:MAX_TESTS]
    learners = _colours(data)
    measures = {kind.measure: [each for each in kinds if each.measure == kind.measure] for kind in kinds}
    labels = {kind.title: wrapped(f"{kind.title} (n\u00a0=\u00a0{len(kind.people)})", 22) for kind in kinds}
    lines = max(label.count("\n") + 1 for label in labels.values())
    pitch = max(LINE * lines + 0.07, 0.1 + 0.05 * len(learners))
    heights = [0.5 + pitch * len(of_measure) for of_measure in measures.values()]
    figure, every = column(len(measures), 1, float(np.mean(heights)), height_ratios=list(map(len, measures.values())))
    entries: dict[str, Any] = {}
    for axes, (measure, of_measure) in zip(every, measures.items(), strict=True):
        places = np.arange(len(of_measure))
        means, errors = (pd.DataFrame([kind.people.agg(how) for kind in of_measure]) for how in ("mean", "sem"))
        error = errors[PEOPLE].fillna(0)
        entries[PEOPLE] = axes.barh(places, means[PEOPLE], 0.8, xerr=error, color="0.85", ecolor=GREY)
        offsets = np.linspace(-0.4, 0.4, len(learners) + 2)[1:-1]
        for offset, (name, colour) in zip(offsets, learners.items(), strict=True):
            (entries[name],) = axes.plot(means[name], places + offset, "o", color=colour, ms=3.5)
        axes.set_yticks(places, [labels[kind.title] for kind in of_measure])
        axes.set(ylim=(len(of_measure) - 0.5, -0.5), xlim=(0, 1.02) if measure == CHOICE else None)
        axes.set_xlabel(_axis_name(measure), fontsize="small")
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    legend_below(figure, entries)
    return figure


def individuals(data: xr.Dataset) -> Figure:
    kinds = []
    for (measure, condition), rows in averages.in_training(data).groupby(level=["measure", "condition"], sort=False):
        title = _joined("Ratings with feedback" if measure == RATING else "Accuracy with feedback", condition)
        kinds.append(Kind(measure, title, rows.groupby(level="person").mean()))
    kinds = (kinds + _kinds(data))[:MAX_KINDS]
    figure, every = column(len(kinds), 2, 1.4)
    entries: dict[str, Artist] = {}
    for axes, kind in zip(every, kinds, strict=True):
        rows = kind.people.sort_values(PEOPLE, kind="stable")
        rank = np.arange(1, len(rows) + 1)
        size = 1.5 if len(rows) > 80 else 4
        (entries[PEOPLE],) = axes.plot(rank, rows[PEOPLE], color="black", drawstyle="steps-mid", lw=1, zorder=3)
        for name, colour in _colours(data).items():
            (entries[name],) = axes.plot(rank, rows[name], ".", color=colour, ms=size, alpha=0.7)
        axes.set(ylim=(-0.03, 1.03) if kind.measure == CHOICE else None, xticks=[])
        axes.set_title(wrapped(f"{kind.title} (n\u00a0=\u00a0{len(rows)})", 20), loc="left", fontsize="x-small")
    figure.supylabel(
        ", or ".join(dict.fromkeys(_axis_name(kind.measure) for kind in kinds)).capitalize(), fontsize="small"
    )
    legend_below(figure, entries, "People, from the lowest to the highest")
    return figure


def fitted_pairs(data: xr.Dataset) -> list[tuple[str, str, xr.Dataset]]:
    """Each learner, each of its fitted parameters, and their part of the data."""
    has_estimates = data["estimate"].notnull().any("participant").values
    pairs = [data.isel(learner=row, parameter=place) for row, place in np.argwhere(has_estimates)]
    return [(str(part["learner"].values), str(part["parameter"].values), part) for part in pairs]


def is_wide(values: Array) -> bool:
    """Whether the values are best seen on a log scale."""
    return bool(values.min() > 0 and values.max() > 20 * values.min())


def parameters(data: xr.Dataset) -> Figure:
    pairs = fitted_pairs(data)
    figure, every = column(len(pairs), 2, 1.35)
    for axes, (learner, name, part) in zip(every, pairs, strict=True):
        values = part["estimate"].dropna("participant").values
        edges = np.histogram_bin_edges(values.round(9), 20)
        axes.xaxis.set_major_locator(MaxNLocator(3))
        if is_wide(values):
            edges = np.geomspace(values.min(), values.max(), 21)
        axes.hist(values.clip(edges[0], edges[-1]), edges.tolist(), color=_colours(data)[learner])
        if is_wide(values):
            log_axis(axes, "x")
        axes.set_xlabel(wrapped(name, 20), fontsize="small")
        axes.yaxis.set_major_locator(MaxNLocator(3, integer=True))
        axes.set_title(wrapped(learner, 20), loc="left", fontsize="x-small")
    figure.supylabel(f"People (n = {int((data['responses'] > 0).sum())})", fontsize="small")
    return figure


def available(data: xr.Dataset) -> dict[str, tuple[Callable[[xr.Dataset], Figure], str]]:
    """The figures that these data allow, with their captions."""
    answered = data["response"].values >= 0
    if "rating" in data:
        answered |= data["rating"].notnull().values
    feedback = data["feedback"].values
    figures: dict[str, tuple[Callable[[xr.Dataset], Figure], str]] = {}
    if (answered & feedback).any():
        figures["learning"] = learning, LEARNING
    if (answered & ~feedback).any():
        figures["tests"] = tests, TESTS
    if answered.any(1).sum() > 1:
        figures["spread"] = individuals, INDIVIDUALS
    if (abs(np.diff(data["estimate"].values, axis=1)) > 0).any():
        figures["parameters"] = parameters, "People's fitted parameters."
    return figures
