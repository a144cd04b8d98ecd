"""The sections that the reports of `simulate` and `compare` share."""

import json
from collections.abc import Sequence

import pandas as pd
import xarray as xr

from cuewise.comparisons.datasets import quantities
from cuewise.comparisons.plots import figures
from cuewise.comparisons.plots.style import MAX_LABELS
from cuewise.comparisons.reports.page import Page
from cuewise.comparisons.verdicts.rules import ERRORS
from cuewise.generative.errors import argument

AGAINST_THE_POSTERIOR = "{learner} against the {model} posterior, on {design}"  # a title


def rule_for_claims(margin: float) -> str:
    """For `methods.md`."""
    return (
        "A claim's size was the difference between two choice probabilities, as a mean over runs. It counted as "
        f"present if it exceeded {margin:g} by {ERRORS} standard errors and the predictions behind the choices agreed; "
        "at a floor or ceiling, the predictions alone decided."
    )


def tests(page: Page, data: xr.Dataset) -> None:
    """The choices on the test trials."""
    table = figures.tested(data).dropna(axis=1, how="all")
    page.table(table.drop(columns="group", errors="ignore") if data.sizes["group"] == 1 else table, 4)


def without_effects(page: Page, data: xr.Dataset) -> None:
    """In place of the table of effects: the choices on the tests, and how to ask for a verdict on them."""
    tests(page, data)
    page.text(how_to_get_a_verdict(figures.tested(data)))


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
    data = data.drop_vars(quantities(data))  # one of which may have a figure's name
    if figures.has_tests(data):
        figure(page, data, "tests")
    figure(page, data, "choices")


def beliefs(page: Page, data: xr.Dataset, cues: Sequence[str] | None) -> None:
    page.heading("Beliefs")
    if not cues and data.sizes["cue"] > MAX_LABELS:
        page.text(
            f"The first {MAX_LABELS} of {data.sizes['cue']} cues are drawn; pick others with {argument('plot_cues')}."
        )
    for name in quantities(data):
        figure(page, data, name, cues)


def figure(page: Page, data: xr.Dataset, name: str, cues: Sequence[str] | None = None) -> None:
    page.figure(name, figures.plot(data, name, cues, None), figures.caption(data, name))
