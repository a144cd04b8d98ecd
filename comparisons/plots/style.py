"""What all figures share: colours, panels, legends and notes. Fonts and sizes are left to matplotlib's style."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from math import ceil
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from cuewise.comparisons.plots.redrawing import emptied

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
GREY = "#555555"
NARROWEST = 2.2  # inches, for a panel with its share of the margins
COLUMN = 3.4  # inches: one column of a journal's two
LETTER = 0.08  # inches, about
MAX_PANELS = 16
MAX_LABELS = 20  # of cues, say, unless the user picks them
MANY = 2000  # points, beyond which marks are rasterised to keep files small

_width = ContextVar("width", default=9.0)  # inches

type Chosen = Mapping[str, Sequence[str] | None]
"""The cues and the outcomes that the user picked, if any."""
type Labels = dict[str, list[Any]]
"""Some labels of each axis of a quantity."""


def literal(text: object) -> str:
    """A user's name, safe from matplotlib's reading of `$...$` as mathematics."""
    return str(text).replace("$", r"\$")


@contextmanager
def at_width(inches: float) -> Iterator[None]:
    """Within this, figures are arranged for this width."""
    previous = _width.set(inches)
    try:
        yield
    finally:
        _width.reset(previous)


def most_columns(letters: int = 0) -> int:
    """How many panels fit side by side, if each has labels of so many letters at its left."""
    return max(1, int(_width.get() / (NARROWEST + LETTER * letters)))


def wrapped(text: object, width: int) -> str:
    """A user's name, in lines of at most `width` characters."""
    return literal(textwrap.fill(str(text), width, max_lines=4, placeholder="…"))


def colours() -> Sequence[Any]:
    """The colour cycle that the user has set in matplotlib, or else ours."""
    cycle = plt.rcParams["axes.prop_cycle"]
    is_theirs = cycle != plt.rcParamsDefault["axes.prop_cycle"] and "color" in cycle.keys
    return cycle.by_key()["color"] if is_theirs else COLOURS


class TrueTypeFigure(Figure):
    """A figure that embeds TrueType fonts in PDF and PostScript. Journals refuse matplotlib's usual Type 3."""

    def savefig(self, fname: Any, **options: Any) -> None:
        # PdfPages embeds its fonts later, by the user's settings, and the text must be written to match.
        with plt.rc_context({} if isinstance(fname, PdfPages) else {"pdf.fonttype": 42, "ps.fonttype": 42}):
            super().savefig(fname, **options)


def column(count: int, columns: int, height: float, **options: Any) -> tuple[Figure, list[Axes]]:
    """Panels, each about `height` inches tall, in a figure that is printed at the width of one column."""
    figure, every = panels(count, columns, height, **options)
    figure.set_size_inches(COLUMN, figure.get_figheight() - 0.4)
    for axes in every:
        axes.tick_params(labelsize="small" if columns == 1 else "x-small")
    return figure, every


def log_axis(axes: Axes, name: str) -> None:
    """Make the "x" or "y" axis of what has been drawn logarithmic, with few and plain labels."""
    axes.set(**{f"{name}scale": "log"})
    axis = axes.xaxis if name == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    steps = (1, 3) if high < 100 * low else (1,)
    axis.set(major_locator=LogLocator(subs=steps, numticks=5), minor_locator=NullLocator())
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))


def legend_below(figure: Figure, entries: dict[str, Artist], heading: str | None = None) -> None:
    """A legend under a narrow figure, which grows to hold it. Its `heading` can name the axis that the panels share."""
    labels = [wrapped(label, 40) for label in entries]
    columns = 2 if max(map(len, labels)) <= 18 else 1
    figure.set_figheight(figure.get_figheight() + 0.17 * (ceil(len(labels) / columns) + bool(heading)) + 0.1)
    style: dict[str, Any] = {"fontsize": "small", "title_fontsize": "small", "frameon": False, "borderpad": 0}
    figure.legend(list(entries.values()), labels, loc="outside lower center", ncols=columns, title=heading, **style)


def panels(count: int, columns: int = 2, height: float = 2.7, **options: Any) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels, each `height` inches tall. The `options` are those of `Figure.subplots`."""
    columns = min(count, columns)
    rows = ceil(count / columns)
    size = _width.get(), height * rows + 0.5
    if earlier := emptied(size):
        return earlier, earlier.axes
    figure = plt.figure(figsize=size, layout="constrained", FigureClass=TrueTypeFigure)
    grid = figure.subplots(rows, columns, squeeze=False, **options)
    for spare in grid.flat[count:]:
        spare.remove()
    for axes in grid.flat[:count]:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, list(grid.flat[:count])


def own_trials(data: xr.Dataset) -> Iterator[tuple[str, xr.Dataset]]:
    """Each group's own trials, with a name where there is more than one group."""
    for place, group in enumerate(data["group"].values[:MAX_PANELS]):
        group_data = data.isel(group=place)
        possible = group_data.variables["possible"]
        real = possible.values.any(tuple(axis for axis, dim in enumerate(possible.dims) if dim != "trial"))
        if real.any():
            name = str(group) if data.sizes["group"] > 1 else ""
            yield name, group_data if real.all() else group_data.isel(trial=real)


def drawn_labels(data: xr.Dataset, name: str, chosen: Chosen) -> tuple[Labels, Labels]:
    """For each axis of a quantity, the labels to draw, and those that were left out without the user's asking.

    Any axis that lists the cues follows the choice of cues.
    """
    drawn, left_out = {}, {}
    for dim in (str(dim) for dim in data[name].dims if dim not in ("group", "run", "trial", "statistic")):
        labels = data[dim].values.tolist()
        picked = chosen.get(dim, chosen["cue"] if labels == data["cue"].values.tolist() else None)
        drawn[dim] = list(dict.fromkeys(picked or labels[:MAX_LABELS]))
        left_out[dim] = [] if picked else labels[MAX_LABELS:]
    return drawn, left_out


def note_left_out(figure: Figure, kind: str, labels: Sequence[Any] | np.ndarray) -> None:
    """Say under the figure what it has no room for, if anything. The note goes wherever the figure does."""
    if len(labels):
        named = "; ".join(map(str, labels[:3])) + (f"; and {len(labels) - 3:,} more" if len(labels) > 3 else "")
        lines = wrapped(f"Not drawn ({kind}): {named}.", int(14 * figure.get_figwidth()))
        figure.set_figheight(figure.get_figheight() + 0.16 * (lines.count("\n") + 1))
        figure.supxlabel(f"{figure.get_supxlabel()}\n{lines}".strip(), x=0.01, ha="left", fontsize="small")


def name_panel(axes: Axes, *parts: object) -> None:
    """A title, clear of the stages' names, in lines no wider than the panel."""
    if title := ", ".join(str(part) for part in parts if part):
        letters = max(12, int(10 * axes.bbox.width / axes.figure.dpi))
        axes.set_title(wrapped(title, letters), loc="left", fontsize="medium", y=1, pad=16)


def legend(figure: Figure, entries: dict[Any, Artist], title: str | None = None) -> None:
    """A legend at the right. A long one takes two columns, and the figure grows to hold it."""
    labels = [wrapped(label, int(2.6 * figure.get_figwidth())) for label in entries]
    if figure.legends and labels != [text.get_text() for text in figure.legends[0].get_texts()]:
        figure.legends[0].remove()  # the figure is being redrawn, and its legend no longer fits it
    if not entries:
        return
    height = 0.215 * sum(label.count("\n") + 1 for label in labels)
    columns = 2 if height + 0.5 > figure.get_figheight() and max(map(len, labels)) <= 10 else 1
    figure.set_figheight(max(figure.get_figheight(), height / columns + 0.6))
    if not figure.legends:
        style: dict[str, Any] = {"frameon": False, "handlelength": 1.5, "handletextpad": 0.5, "columnspacing": 1}
        figure.legend(list(entries.values()), labels, loc="outside right center", ncols=columns, title=title, **style)
