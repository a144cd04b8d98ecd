"""ArviZ's view of the chains behind a comparison, at the trial that most needs a look."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from cuewise.comparisons.datasets import quantities
from cuewise.comparisons.plots.style import COLOURS, WIDTH, literal
from cuewise.generative.errors import InputError

TRACES = 3


def diagnostics(data: xr.Dataset, posterior: xr.DataTree | None) -> tuple[Figure, str]:
    """ArviZ's densities and traces at the worst trial, for the quantities that mixed worst there, and a caption."""
    import arviz_plots  # slow to import, and only this figure needs it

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
            label = label.replace("/", "∕")  # or it is a path
            logged = worst[name].attrs["kind"] == "positive"
            series = series.copy(data=np.log(series.values) if logged else series.values).reset_coords(drop=True)
            candidates.append((-rhat.values[tuple(place)], literal("log " * logged + label), series))
    first = int(worst["possible"].argmax("outcome"))
    candidates.append((0, "prediction", draws["prediction"].isel(outcome=first, drop=True)))
    shown = {label: series for _, label, series in sorted(candidates, key=lambda each: each[0])[:TRACES]}
    grid = arviz_plots.plot_trace_dist(
        xr.DataTree.from_dict({"posterior": xr.Dataset(shown)}),
        backend="matplotlib",
        compact=False,
        kind="ecdf",
        color=list(COLOURS[: draws.sizes["chain"]]),
        visuals={"trace": {"linewidth": 0.6}},
        figure_kwargs={"figsize": (WIDTH, 1.7 * len(shown) + 0.3), "layout": "constrained"},
    )
    why = "the highest R-hat" if doubtful.any() else "the largest gap"
    return grid.viz["figure"].item(), (
        f"ArviZ at trial {worst['trial'].item()}, which has {why}: the distribution and the thinned trace of each "
        "chain, for the quantities that mixed worst there. Chains that have mixed lie on top of each other."
    )
