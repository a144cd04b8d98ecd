"""Figures for the quantities that lines over trials would not show well. A quantity's `view` picks one."""

import re
from itertools import product
from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from cuewise.comparisons.plots.palette import TrialMarks
from cuewise.comparisons.plots.stage_marks import mark_trials
from cuewise.comparisons.plots.style import (
    LETTER,
    Labels,
    legend,
    literal,
    most_columns,
    name_panel,
    own_trials,
    panels,
    wrapped,
)

SHADES = colormaps["Blues"].with_extremes(bad="0.85")
LINE = 0.14  # inches, for a line of small text
MAX_NUMBERS = 24  # across the figure, beyond which cells carry none
NUMBER_SIZES = (8, 7, 6, 5)  # points
SOURCES = {"streaming_mean": "learner", "batch_mean": "posterior", "mean": ""}


class Panel(NamedTuple):
    title: tuple[str, ...]
    group_data: xr.Dataset  # one group's trials
    belief: xr.DataArray  # (trial, ...)


class CellNumber(Text):
    """A number that shrinks to fit its cell, or is left out. A cell's width is known only when the figure is drawn."""

    def draw(self, renderer: RendererBase) -> None:
        left, right = self.get_transform().transform([(0, 0), (1, 0)])[:, 0]
        for size in NUMBER_SIZES:
            self.set_fontsize(size)
            if self.get_window_extent(renderer).width <= 0.85 * (right - left):
                super().draw(renderer)
                return


def final(data: xr.Dataset, name: str, labels: Labels) -> Figure:
    """A heat map at the last trial, averaged over runs: a row for each label of the first axis."""
    shown = _panels(data, name, labels)
    shown = [each._replace(belief=each.belief.isel(trial=-1)) for each in shown]
    rows, columns = _table(shown[0].belief).shape
    # The numbers must fit even at half the usual width.
    across = 2 if 4 * columns <= MAX_NUMBERS and most_columns() > 2 else 1
    figure, grid = panels(len(shown), across, 1.3 + 0.38 * rows)
    low, high = _range(shown)
    for axes, (title, _, belief) in zip(grid, shown, strict=True):
        table, dims = _table(belief), [str(dim) for dim in belief.dims]
        mesh = axes.pcolormesh(*_edges(table), table, cmap=SHADES, vmin=low, vmax=high, edgecolor="white", linewidth=1)
        _name_rows(axes, belief, dims[:1])
        _name_columns(axes, belief, dims[1:], name)
        if columns <= MAX_NUMBERS:
            for row, column in np.argwhere(np.isfinite(table) & (table != 0)):
                colour = "white" if table[row, column] > low + 0.6 * (high - low) else "black"
                text = re.sub(r"\b0\.", ".", f"{table[row, column]:z.2f}")
                axes.add_artist(CellNumber(column, row, text, ha="center", va="center", color=colour, in_layout=False))
        axes.set_title(", ".join(literal(part) for part in title if part), loc="left", fontsize="medium")
    figure.suptitle(data[name].attrs["title"], fontsize="medium")
    figure.colorbar(mesh, ax=grid, fraction=0.02)
    return figure


def raster(data: xr.Dataset, name: str, labels: Labels) -> Figure:
    """A cell for each label on each trial."""
    return _raster(_first_run(data, name, labels), data[name].attrs["title"])


def record(data: xr.Dataset, name: str, labels: Labels) -> Figure:
    """What the learner did with each trial's feedback. It reports that on the next trial, so this moves it back."""
    shown = [
        Panel(title, group_data, belief.assign_coords(trial=belief["trial"] - 1))
        for title, group_data, belief in _first_run(data, name, labels)
    ]
    title = data[name].attrs["title"]
    return _raster(shown, title) if shown[0].belief.ndim > 1 else _dots(data, shown, title)


def _panels(data: xr.Dataset, name: str, labels: Labels, run: str = "") -> list[Panel]:
    """A panel for each group, and each source (the learner, or the posterior) that has this quantity."""
    sources = [source for source in SOURCES if source in data["statistic"]]
    sources = [source for source in sources if data[name].sel(statistic=source).notnull().any()] or sources[:1]
    shown = []
    for (group, group_data), source in product(own_trials(data), sources):
        belief = group_data[name].sel(labels).sel(statistic=source)
        over_runs = belief.mean("run") if "run" in belief.dims else belief
        shown.append(Panel((group, SOURCES[source], run), group_data, over_runs))
    return shown


def _first_run(data: xr.Dataset, name: str, labels: Labels) -> list[Panel]:
    """Runs differ in their order of trials, so a mean over them would mix unlike trials."""
    run = "run 1" if data.sizes.get("run", 1) > 1 else ""
    return _panels(data.isel(run=0, missing_dims="ignore"), name, labels, run)


def _raster(shown: list[Panel], label: str) -> Figure:
    figure, grid = panels(len(shown), 1, 1.4 + 0.25 * _table(shown[0].belief).shape[1])
    low, high = _range(shown)
    for axes, (title, group_data, belief) in zip(grid, shown, strict=True):
        trials = group_data["trial"].values
        table = _table(belief.reindex(trial=np.arange(trials[0], trials[-1] + 1))).T
        across, down = _edges(table)
        mesh = axes.pcolormesh(across + trials[0], down, table, cmap=SHADES, vmin=low, vmax=high, rasterized=True)
        _name_rows(axes, belief, [str(dim) for dim in belief.dims[1:]])
        mark_trials(axes, group_data, shade=False)
        if LINE * table.shape[1] <= _inches(axes):
            _name_ticks(axes, trials, [literal(cues) for cues in group_data["cues"].values])
        name_panel(axes, *title)
    figure.colorbar(mesh, ax=grid, fraction=0.02, label=wrapped(label, int(10 * figure.get_figheight())))
    return figure


def _dots(data: xr.Dataset, shown: list[Panel], label: str) -> Figure:
    figure, grid = panels(len(shown), 1, 2.4, sharey=True)
    tables = [_trial_kinds(each.group_data, each.belief) for each in shown]
    whole = pd.concat(tables)
    marks = TrialMarks(data, whole["cues"].to_numpy(), whole["result"].to_numpy())
    for axes, (title, group_data, _), table in zip(grid, shown, tables, strict=True):
        for (colour, shape), kind in table.groupby([table["cues"].map(marks.colour), table["result"].map(marks.shape)]):
            axes.plot(kind.index, kind["value"], color=colour, marker=shape, markersize=5, linestyle="")
        mark_trials(axes, group_data)
        axes.set(ylabel=label, ymargin=0.2)
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        name_panel(axes, *title)
    legend(figure, marks.key())
    return figure


def _trial_kinds(group_data: xr.Dataset, belief: xr.DataArray) -> pd.DataFrame:
    """For each trial with a value: that, what the trial showed, and what followed."""
    outcomes = group_data["outcome"].values
    came = ["→ " + (".".join(outcomes[row > 0]) or "nothing") for row in group_data["feedback"].values]
    kinds = pd.DataFrame({"cues": group_data["cues"].values, "result": came}, group_data["trial"].values)
    return belief.to_series().dropna().to_frame("value").join(kinds).fillna("not compared")


def _table(belief: xr.DataArray) -> np.ndarray:
    return belief.values.reshape(*belief.shape[:1] or (1,), -1)


def _edges(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.arange(table.shape[1] + 1) - 0.5, np.arange(table.shape[0] + 1) - 0.5


def _range(shown: list[Panel]) -> tuple[float, float]:
    """From 0 to 1, or wider if the values are."""
    values = np.concatenate([[0, 1], *(each.belief.values.ravel() for each in shown)])
    return np.nanmin(values), np.nanmax(values)


def _labels(belief: xr.DataArray, dims: list[str]) -> list[str]:
    return [", ".join(map(literal, each)) for each in product(*(belief[dim].values for dim in dims))]


def _name_rows(axes: Axes, belief: xr.DataArray, dims: list[str]) -> None:
    labels = _labels(belief, dims)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(ylabel=", ".join(dims), ylim=(len(labels) - 0.5, -0.5))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def _inches(axes: Axes) -> float:
    """About how wide the panel will be, once its labels and colour bar have their room."""
    return axes.bbox.width / axes.figure.dpi - 0.4


def _name_ticks(axes: Axes, places: np.ndarray, names: list[str]) -> None:
    """Names along the x axis: level if they fit, or else upright, and only every so many if even those do not."""
    width = _inches(axes) / len(names)
    level = LETTER * (max(map(len, names)) + 0.5) <= width
    step = 1 if level else ceil(LINE / width)
    axes.set_xticks(places[::step], names[::step], rotation=0 if level else 90, fontsize="small")


def _name_columns(axes: Axes, belief: xr.DataArray, dims: list[str], quantity: str) -> None:
    """The last axis is named under each column, and any before it over each block of columns."""
    inner, outer = _labels(belief, dims[-1:]), _labels(belief, dims[:-1])
    _name_ticks(axes, np.arange(len(inner) * len(outer)), inner * len(outer))
    axes.set_xlabel("".join(dims[-1:]).removeprefix(f"{quantity}_").replace("_", " "))
    if dims[:-1]:
        above = axes.secondary_xaxis("top", xlabel=", ".join(dims[:-1]))
        above.set_xticks((np.arange(len(outer)) + 0.5) * len(inner) - 0.5, outer)
        above.tick_params(length=0)
        above.spines[:].set_visible(False)
        for block in range(1, len(outer)):
            axes.axvline(block * len(inner) - 0.5, color="0.3", linewidth=1.2)
