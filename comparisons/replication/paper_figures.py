"""Drawing the papers' figures from the panels that a replication collected, and the table of effects."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cuewise.comparisons.plots.parameter_heatmaps import VERDICT_COLOURS
from cuewise.comparisons.plots.style import COLOURS, panels
from cuewise.comparisons.replication.effect_table import SHORT, compact


def figure_of(parts: list[dict[str, Any]]) -> Figure:
    figure, grid = panels(len(parts), 3 if len(parts) > 4 else 2, 2.9)
    for letter, axes, part in zip("abcdefgh", grid, parts, strict=False):
        (_lines if part["kind"] == "lines" else _bars)(axes, part["x"], part["series"])
        axes.set(xlabel=part["axis"], ylabel=part["label"])
        axes.set_title(f"({letter}) {part['title']}", loc="left", fontsize="small" if len(parts) > 4 else "medium")
    return figure


def _lines(axes: Axes, trials: list[int], series: dict[str, list[float]]) -> None:
    """The curves of mirror-image cues would hide each other, so those that coincide share one line and its label."""
    near = 0.02 * np.ptp(list(series.values()))
    sharing: dict[str, list[str]] = defaultdict(list)
    for name, values in series.items():
        twin = next(other for other in [*sharing, name] if np.allclose(series[other], values, rtol=0, atol=near))
        sharing[twin].append(name)
    for colour, (first, names) in zip(COLOURS, sharing.items(), strict=False):
        axes.plot(trials, series[first], color=colour, label=",\n".join(names))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.legend(frameon=False, fontsize="small", labelspacing=1, loc="center left", bbox_to_anchor=(1, 0.5))


def _bars(axes: Axes, names: list[Any], series: dict[str, list[float]]) -> None:
    places = np.arange(len(names))
    width = 0.8 / len(series)
    top = max(1, np.max(list(series.values())))
    for number, (name, values) in enumerate(series.items()):
        bars = axes.bar(places - 0.4 + width * (number + 0.5), values, 0.94 * width, color=COLOURS[number], label=name)
        if len(names) * len(series) <= 8:
            axes.bar_label(bars, fmt="%.2f" if top == 1 else "%d", fontsize="x-small")
    axes.set_xticks(places, names)
    axes.set(ylim=(0, top * 1.35), yticks=np.linspace(0, 1, 5) if top == 1 else range(0, int(top) + 1, 2))
    if len(series) > 1:
        axes.legend(frameon=False, fontsize="x-small", ncols=2, loc="upper left", columnspacing=1)


def verdict_grid(table: pd.DataFrame) -> Figure:
    words = compact(table)
    colour = {SHORT[name]: to_rgb(each) for name, each in VERDICT_COLOURS.items() if name in SHORT}
    figure, (axes,) = panels(1, height=1.4 + 0.27 * len(words))
    figure.set_figwidth(11)
    shades = np.array([[colour.get(word.split()[0], (1, 1, 1)) for word in row] for row in words.to_numpy()])
    axes.imshow(1 - 0.45 * (1 - shades), aspect="auto")
    for (row, column), word in np.ndenumerate(words.to_numpy()):
        axes.text(column, row, word, ha="center", va="center", fontsize="x-small")
    axes.xaxis.tick_top()
    axes.set_xticks(
        range(words.shape[1]), words.columns, rotation=40, ha="left", rotation_mode="anchor", fontsize="small"
    )
    axes.set_yticks(range(len(words)), words.index, fontsize="small")
    axes.set_xticks(np.arange(words.shape[1]) + 0.5, minor=True)
    axes.set_yticks(np.arange(len(words)) + 0.5, minor=True)
    axes.grid(which="minor", color="white", linewidth=1.5)
    axes.tick_params(which="both", length=0)
    axes.spines[:].set_visible(False)
    return figure
