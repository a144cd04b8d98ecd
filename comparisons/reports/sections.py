"""The sections that the reports of `simulate` and `compare` share."""

from collections.abc import Sequence

import xarray as xr

from cuewise.comparisons.datasets import quantities
from cuewise.comparisons.plots import figures
from cuewise.comparisons.plots.style import COLOURS, MAX_PANELS
from cuewise.comparisons.reports.page import Page
from cuewise.generative.errors import argument


def choices(page: Page, data: xr.Dataset) -> None:
    page.heading("Choices")
    if not figures.tested(data).empty:
        rings = " Rings are the posterior's." if "batch" in data else ""
        page.figure("tests", figures.tests(data), f"Bars are the learner's choices on trials without feedback.{rings}")
    page.figure("choices", figures.learning(data), "Choices on trials with feedback, made before that feedback.")


def beliefs(page: Page, data: xr.Dataset, cues: Sequence[str] | None) -> None:
    page.heading("Beliefs")
    if not cues and data.sizes["cue"] > len(COLOURS):
        page.text(
            f"The first {len(COLOURS)} of {data.sizes['cue']} cues are drawn; pick others with {argument('plot_cues')}."
        )
    panels = data.sizes["group"] * min(len(cues or data["cue"]), len(COLOURS))
    if panels > MAX_PANELS or data.sizes["outcome"] > len(COLOURS):
        page.text(f"A figure has at most {MAX_PANELS} panels and {len(COLOURS)} outcomes; beliefs.csv has everything.")
    for name in quantities(data):
        view = figures.view(data[name])
        caption = f"{data[name].attrs['title']}, {view.when}."
        if "batch" in data and "outcome" in data[name].dims and view is figures.LINES:
            caption += " A band is drawn while its outcome is possible."
        if "batch" in data and (data[name].sel(statistic="identified") == 0).any():
            caption += " The posterior is left out where the data do not identify it."
        page.figure(name, figures.plot(data, name, cues, None), caption)
