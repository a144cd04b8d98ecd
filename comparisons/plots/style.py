"""What all figures share: colours, panels, stage marks and legends. Fonts and sizes are left to matplotlib's style."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from math import ceil
from typing import Any

import matplotlib.pyplot as plt
import xarray as xr
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
FURTHER_COLOURS = [to_hex(colormaps["tab20b"](4 * hue + shade)) for shade in (0, 2, 1, 3) for hue in range(5)]
GREY = "#555555"
WIDTH = 9.0  # inches
COLUMN = 3.4  # inches: one column of a journal's two
MAX_PANELS = 16
MANY = 2000  # points, beyond which marks are rasterised to keep files small

type Chosen = Mapping[str, Sequence[str] | None]
"""The labels to draw, by axis; None for the first few."""


def literal(text: object) -> str:
    """A user's name, safe from matplotlib's reading of `$...$` as mathematics."""
    return str(text).replace("$", r"\$")


def colour_of(labels: xr.DataArray, label: str) -> str:
    """The colour of a cue, say. It follows the cue's place among all the `labels`, whichever of them are drawn."""
    palette = (*COLOURS, *FURTHER_COLOURS)
    return palette[labels.values.tolist().index(label) % len(palette)]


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
    columns = min(count, columns)
    rows = ceil(count / columns)
    figure = plt.figure(figsize=(WIDTH, height * rows + 0.5), layout="constrained", FigureClass=TrueTypeFigure)
    grid = figure.subplots(rows, columns, squeeze=False, **options)
    for spare in grid.flat[count:]:
        spare.remove()
    for axes in grid.flat[:count]:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, list(grid.flat[:count])


def own_trials(data: xr.Dataset) -> Iterator[tuple[str, xr.Dataset]]:
    """Each group's own trials, with a name where there is more than one group."""
    for group in data["group"].values[:MAX_PANELS]:
        own = data.sel(group=group)
        real = own["possible"].any([dim for dim in own["possible"].dims if dim != "trial"])
        if real.any():
            yield str(group) if data.sizes["group"] > 1 else "", own.isel(trial=real.values)


def mark_trials(axes: Axes, own: xr.Dataset, shade: bool = True) -> None:
    stages = own["stage"].isel(run=0, missing_dims="ignore")
    mark_stages(axes, own["trial"].values.tolist(), stages.values.tolist(), shade)


def mark_stages(axes: Axes, trials: Sequence[int], stages: Sequence[str], shade: bool = True) -> None:
    """Label the trial axis, shade every other stage or rule them off, and name the stages above."""
    spans = [
        (stage, [trial for trial, _ in run])
        for stage, run in groupby(zip(trials, stages, strict=True), lambda pair: pair[1])
    ]
    length, inches = trials[-1] - trials[0] + 1, axes.bbox.width / axes.figure.dpi
    axes.set(xlabel="Trial", xlim=(trials[0] - 0.5, trials[-1] + 0.5))
    axes.xaxis.set_major_locator(MaxNLocator(max(3, int(inches)), integer=True, steps=[1, 2, 5, 10]))
    if len(spans) > 12:
        return
    for number, (stage, span) in enumerate(spans):
        if number and not shade:
            axes.axvline(span[0] - 0.5, color="0.7", linewidth=0.7, zorder=0)
        elif number % 2:
            axes.axvspan(span[0] - 0.5, span[-1] + 0.5, color="0.94", zorder=0, linewidth=0)
        narrow = (span[-1] - span[0] + 1) / length * inches < 0.045 * len(stage)
        axes.annotate(
            literal(stage),
            ((span[0] + span[-1]) / 2, 1),
            xycoords=("data", "axes fraction"),
            ha="center",
            va="top" if narrow else "bottom",
            rotation=90 * narrow,
            fontsize="small" if inches > 4 and not narrow else "x-small",
            color=GREY,
        )


def name_panel(axes: Axes, *parts: object) -> None:
    if title := ", ".join(literal(part) for part in parts if part):
        axes.set_title(title, loc="left", fontsize="medium", y=1, pad=16)


def legend(figure: Figure, entries: dict[Any, Artist], title: str | None = None) -> None:
    if entries:
        labels = [literal(label) for label in entries]
        figure.legend(list(entries.values()), labels, loc="outside right center", frameon=False, title=title)
