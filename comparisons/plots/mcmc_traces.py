"""The chains behind a comparison, at the trial that most needs a look."""

from itertools import cycle

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from cuewise.comparisons.datasets import quantities
from cuewise.comparisons.plots.palette import PALETTE
from cuewise.comparisons.plots.style import legend, literal, panels
from cuewise.generative.errors import InputError
from cuewise.generative.trials import Array

TRACES = 3


def diagnostics(data: xr.Dataset, posterior: xr.DataTree | None) -> tuple[Figure, str]:
    """Distributions and traces at the worst trial, for the quantities that mixed worst there, and a caption."""
    if posterior is None or data["rhat"].isnull().all():
        raise InputError("the reference is exact, so it has no chains to diagnose")
    doubtful = data["possible"].any("outcome") & ~data["trusted"]
    badness = data["rhat"].where(doubtful) if doubtful.any() else abs(data["streaming"] - data["batch"]).max("outcome")
    worst = data.isel(badness.fillna(-1).argmax(...))
    draws = posterior["posterior"].to_dataset()
    draws = draws.sel({dim: worst[dim] for dim in ("group", "trial") if dim in draws.dims}, drop=True)
    draws = draws.dropna("draw", how="all")

    candidates = []
    for name in quantities(data):
        rhat = worst[name].sel(statistic="rhat")
        for place in np.argwhere(rhat.notnull().values):
            series = draws[name][(..., *place)]
            label = " ".join([name, *(str(series[dim].item()) for dim in rhat.dims)])
            logged = worst[name].attrs["kind"] == "positive"
            values = np.log(series.values) if logged else series.values
            candidates.append((-rhat.values[tuple(place)], f"log {label}" if logged else label, values))
    first = int(worst["possible"].argmax("outcome"))
    candidates.append((0, "prediction", draws["prediction"].isel(outcome=first).values))
    shown = {label: series for _, label, series in sorted(candidates, key=lambda each: each[0])[:TRACES]}
    why = "the highest R-hat" if doubtful.any() else "the largest gap"
    return _chains(shown), (
        f"Trial {worst['trial'].item()} has {why}. These are the distribution and the thinned trace of each "
        "chain, for the quantities that mixed worst there. Chains that have mixed lie on top of each other."
    )


def _chains(shown: dict[str, Array]) -> Figure:
    """A row for each of these draws (chain, draw)."""
    figure, grid = panels(2 * len(shown), 2, 1.7)
    for (label, chains), left, right in zip(shown.items(), grid[::2], grid[1::2], strict=True):
        key: dict[int, Artist] = {}
        for number, (chain, colour) in enumerate(zip(chains, cycle(PALETTE))):
            left.plot(np.sort(chain), np.linspace(0, 1, len(chain)), color=colour, linewidth=1)
            key[number] = right.plot(chain, color=colour, linewidth=0.6)[0]
        left.set(xlabel=literal(label), ylabel="Share below", yticks=[0, 1])
        right.set(xlabel="Draw")
    legend(figure, key, "chain")
    return figure
