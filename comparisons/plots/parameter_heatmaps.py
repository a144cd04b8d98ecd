"""Heat maps over a grid of parameters: one strip for one parameter, and otherwise a panel for each pair."""

from collections.abc import Callable, Iterator
from itertools import combinations

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from cuewise.comparisons.plots.style import COLOURS, legend, panels
from cuewise.generative.trials import Array

VERDICT_COLOURS = {
    "in-the-model": COLOURS[0],
    "only-in-approximation": COLOURS[1],
    "only-in-model": COLOURS[2],
    "borderline": "#F0E442",
    "reversed": COLOURS[3],
    "in-neither": "#dddddd",
    "undecided": COLOURS[4],
    "depends on the others": COLOURS[5],
}
MAX_LABELS = 10  # along one side, beyond which cells carry no numbers


def gaps(gap: xr.DataArray, trusted: xr.DataArray) -> Figure:
    """The largest gap, from arrays that have an axis for each parameter. Untrusted cells are hatched."""
    top = max(0.05, gap.fillna(0).max().item())
    figure, grid = _panels(gap)
    for axes, cells in _views(grid, gap, trusted, lambda values: values.max(-1)):
        image = axes.imshow(cells, cmap="viridis", vmin=0, vmax=top, origin="lower", aspect="auto")
        for (row, column), value in np.ndenumerate(cells if max(cells.shape) <= MAX_LABELS else []):
            colour = "white" if value < 0.55 * top else "black"
            axes.text(column, row, f"{value:.3f}", ha="center", va="center", color=colour, fontsize="small")
    figure.colorbar(image, ax=grid, label="Largest gap")
    return figure


def verdicts(verdict: xr.DataArray, trusted: xr.DataArray) -> Figure:
    """One effect's verdict, likewise."""
    names = list(VERDICT_COLOURS)
    shown = set()
    codes = verdict.copy(data=np.vectorize(names.index)(verdict.values))
    figure, grid = _panels(verdict)
    for axes, cells in _views(
        grid, codes, trusted, lambda each: np.where(np.ptp(each, axis=-1), len(names) - 1, each[..., 0])
    ):
        colours = ListedColormap(list(VERDICT_COLOURS.values()))
        axes.imshow(cells, cmap=colours, vmin=-0.5, vmax=len(names) - 0.5, origin="lower", aspect="auto")
        shown |= set(cells.flat)
    legend(figure, {names[code]: Patch(color=VERDICT_COLOURS[names[code]]) for code in sorted(shown)})
    return figure


def _panels(values: xr.DataArray) -> tuple[Figure, list[Axes]]:
    pairs = max(1, values.ndim * (values.ndim - 1) // 2)
    return panels(pairs, 3, {1: 1.1, 2: 4.2}.get(values.ndim, 2.6))


def _views(
    grid: list[Axes], values: xr.DataArray, trusted: xr.DataArray, reduce: Callable[[Array], Array]
) -> Iterator[tuple[Axes, Array]]:
    """Each panel, labelled and with its untrusted cells hatched, and its cells (row, column)."""
    for axes, dims in zip(grid, combinations(values.dims, min(2, values.ndim)), strict=True):
        shape = (values.sizes[dims[1]] if len(dims) > 1 else 1, values.sizes[dims[0]], -1)
        cells, sound = (each.transpose(*dims[::-1], ...).values.reshape(shape) for each in (values, trusted))
        axes.set_yticks([])
        for axis, dim in zip((axes.xaxis, axes.yaxis), dims, strict=False):
            ticks = range(0, values.sizes[dim], -(-values.sizes[dim] // MAX_LABELS))
            axis.set_ticks(ticks, [f"{values[dim].values[tick]:.3g}" for tick in ticks])
            axis.set_ticks(np.arange(values.sizes[dim] - 1) + 0.5, minor=True)
            axis.set_label_text(str(dim))
        axes.grid(which="minor", color="white")
        axes.tick_params(which="minor", length=0)
        for row, column in np.argwhere(~sound.all(-1)):
            axes.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, hatch="///", edgecolor="0.5"))
        yield axes, reduce(cells)
