"""The sections that the reports of `simulate` and `compare` share."""

import json
from collections.abc import Sequence

import pandas as pd
import xarray as xr

from cuewise.comparisons.datasets import quantities
from cuewise.comparisons.plots import figures
from cuewise.comparisons.plots.style import COLOURS, MAX_PANELS
from cuewise.comparisons.reports.page import Page
from cuewise.generative.errors import argument


def without_effects(page: Page, data: xr.Dataset) -> None:
    """In place of the table of effects: the choices on the tests, and how to ask for a verdict on them."""
    tests = figures.tested(data)
    if not tests.empty:
        page.table(tests.drop(columns="group") if data.sizes["group"] == 1 else tests)
    page.text(how_to_get_a_verdict(tests))


def how_to_get_a_verdict(tests: pd.DataFrame) -> str:
    """With an example from the design's own tests, if two of them can be compared."""
    opening = "This design states no effects, so there is no verdict. To get one,"
    if tests.empty:
        return f'{opening} add a test trial such as "A -> ?", and a claim such as effects = ["A: I > II"].'
    first = tests.iloc[0]
    others = tests[(tests["group"] == first["group"]) & (tests["stage"] == first["stage"])].iloc[1:]
    claim = "A: I > II"
    if len(others) and (second := others.iloc[0])["cues"] == first["cues"]:
        claim = f"{first['cues']}: {first['outcome']} > {second['outcome']}"
    elif len(others):
        claim = f"{first['outcome']}: {first['cues']} > {second['cues']}"
    quoted = json.dumps(claim, ensure_ascii=False)
    return f"{opening} add a claim to the test stage of its TOML text, such as effects = [{quoted}]."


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
