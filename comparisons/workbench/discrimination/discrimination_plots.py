"""The figures of a search for a design, each one column of a journal wide."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from cuewise.comparisons.plots.style import GREY, colours, column, legend_below, log_axis, wrapped
from cuewise.comparisons.workbench.discrimination.power import WANTED

BAR = 0.38


def predictions(table: pd.DataFrame, names: dict[str, str]) -> Figure:
    """Two bars for each test and outcome. `names` has each account's name, by its column."""
    figure, (axes,) = column(1, 1, 0.7 + 0.32 * len(table))
    rows = np.arange(len(table))
    entries: dict[str, Artist] = {}
    for number, (role, name) in enumerate(names.items()):
        colour = colours()[number % len(colours())]
        entries[name] = axes.barh(rows + BAR * (number - 0.5), table[role], BAR, color=colour)[0]
    axes.set_yticks(rows, [wrapped(f"{row.test}: {row.outcome}", 18) for row in table.itertuples()])
    axes.set(xlim=(0, 1), xlabel="Choice probability", ylabel="Test: outcome")
    axes.invert_yaxis()
    legend_below(figure, entries)
    return figure


def power(table: pd.DataFrame) -> Figure:
    figure, (axes,) = column(1, 1, 2.4)
    entries: dict[str, Artist] = {}
    for number, (truth, curve) in enumerate(table.groupby("truth", sort=False)):
        colour = colours()[number % len(colours())]
        (entries[str(truth)],) = axes.plot(curve["people"], curve["power"], ".-", color=colour, ms=3, lw=1)
    axes.axhline(WANTED, color=GREY, linewidth=0.6, linestyle=":")
    axes.set(ylim=(0, 1.02), xlabel="Participants", ylabel="Power")
    log_axis(axes, "x")
    legend_below(figure, entries, "If people follow")
    return figure
