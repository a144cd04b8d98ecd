"""What all figures share: colours, panels, stage marks and legends. Fonts and sizes are left to matplotlib's style."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from math import ceil
from typing import Any

import matplotlib.pyplot as plt
import xarray as xr
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
GREY = "#555555"
WIDTH = 9.0  # inches
MAX_PANELS = 16
MANY = 2000  # points, beyond which marks are rasterised to keep files small

type Chosen = Mapping[str, Sequence[str] | None]
"""The labels to draw, by axis; None for the first few."""


def literal(text: object) -> str:
    """A user's name, safe from matplotlib's reading of `$...$` as mathematics."""
    return str(text).replace("$", r"\$")


def colour_of(labels: xr.DataArray, label: str) -> str:
    """The colour of a cue, say. It follows the cue's place among all the `labels`, whichever of them are drawn."""
    further = [to_hex(colormaps["tab20b"](4 * hue + shade)) for shade in (0, 2, 1, 3) for hue in range(5)]
    palette = [*COLOURS, *further]
    return palette[labels.values.tolist().index(label) % len(palette)]


def panels(count: int, columns: int = 2, height: float = 2.7, **options: Any) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    rows = ceil(count / columns)
    figure, grid = plt.subplots(
        rows, columns, figsize=(WIDTH, height * rows + 0.5), squeeze=False, layout="constrained", **options
    )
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
    axes.xaxis.set_major_locator(MaxNLocator(max(3, int(1.5 * inches)), integer=True, steps=[1, 2, 5, 10]))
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
        axes.set_title(title, loc="left", fontsize="medium", pad=16)


def legend(figure: Figure, entries: dict[Any, Artist], title: str | None = None) -> None:
    if entries:
        labels = [literal(label) for label in entries]
        figure.legend(list(entries.values()), labels, loc="outside right center", frameon=False, title=title)
