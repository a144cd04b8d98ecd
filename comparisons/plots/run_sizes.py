"""How a claim's size varies from run to run, in the learner and in the posterior."""

from math import ceil

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from cuewise.comparisons.plots.style import COLOURS, GREY, MAX_PANELS, legend, literal, note_left_out, panels, wrapped

SIDES = {"streaming": ("learner", COLOURS[0]), "batch": ("posterior", COLOURS[1])}
QUANTILES = [0.05, 0.25, 0.5, 0.75, 0.95]
BINS = 40
MAX_CELLS = 27
SIZE = "P(left) − P(right)"


def histograms(runs: xr.Dataset, margin: float) -> Figure:
    """A panel for each claim. A side that is the same in every run is one line."""
    figure, grid = panels(min(runs.sizes["row"], MAX_PANELS), 2, 2.6)
    for row, axes in enumerate(grid):
        claim = runs.isel(row=row)
        sizes = {side: claim[side].dropna("run").values for side in SIDES}
        edges = np.histogram_bin_edges(np.r_[*sizes.values(), -margin, margin], BINS)
        axes.axvspan(-margin, margin, color="0.9", linewidth=0)
        for side, (_, colour) in SIDES.items():
            if not len(sizes[side]):
                continue
            if np.ptp(sizes[side]) > (edges[1] - edges[0]) / 10:
                shares = np.full(len(sizes[side]), 1 / len(sizes[side]))
                axes.hist(sizes[side], edges.tolist(), weights=shares, histtype="stepfilled", color=colour, alpha=0.5)
            axes.axvline(
                claim[side].mean().item(), color=colour, linewidth=2, linestyle="dashed" if side == "batch" else "solid"
            )
        axes.set(xlabel=SIZE, ylabel="Share of runs", ylim=(0, None))
        axes.set_title(wrapped(claim["claim"].item(), 42), loc="left", fontsize="medium")
    legend(figure, _key() | {"mean": Line2D([], [], color=GREY, linewidth=2)})
    note_left_out(figure, "claim", runs["claim"].values[MAX_PANELS:])
    return figure


def intervals(quantiles: xr.Dataset, varied: list[str], margin: float) -> Figure:
    """A panel for each claim of a map, with the central 50% and 90% of runs in each cell, or in some of many."""
    cells = quantiles.stack(cell=varied)
    every = [", ".join(f"{value:.3g}" for value in cell) for cell in cells["cell"].values]
    step = ceil(len(every) / MAX_CELLS)
    cells, labels = cells.isel(cell=slice(None, None, step)), every[::step]
    figure, grid = panels(min(cells.sizes["row"], MAX_PANELS), 1, 3.2)
    for row, axes in enumerate(grid):
        axes.axhspan(-margin, margin, color="0.9", linewidth=0)
        for shift, (side, (_, colour)) in zip((-0.12, 0.12), SIDES.items(), strict=True):
            low, lower, median, upper, high = cells[side].isel(row=row).transpose("quantile", "cell").values
            places = np.arange(len(labels)) + shift
            axes.vlines(places, low, high, color=colour, linewidth=1)
            axes.vlines(places, lower, upper, color=colour, linewidth=4)
            axes.plot(places, median, "o", color=colour, markerfacecolor="white", markersize=5)
        axes.set_xticks(range(len(labels)), labels, rotation=90 if len(varied) > 1 or len(labels) > 10 else 0)
        axes.set(xlabel=literal(", ".join(varied)), ylabel=SIZE)
        axes.set_title(wrapped(cells["claim"].values[row], 90), loc="left", fontsize="medium")
    legend(figure, _key())
    note_left_out(figure, "cell", [label for place, label in enumerate(every) if place % step])
    note_left_out(figure, "claim", cells["claim"].values[MAX_PANELS:])
    return figure


def _key() -> dict:
    return {name: Patch(color=colour) for name, colour in SIDES.values()} | {"margin": Patch(color="0.9")}
