"""Figures of a learner's beliefs and choices, over its reference where there is one.

They are drawn from a result's `data` alone, by each quantity's shape and declared view, so a new model needs no
figure code.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import xarray as xr
from matplotlib.figure import Figure

from cuewise.comparisons.datasets import quantities
from cuewise.comparisons.plots import belief_heatmaps, belief_lines
from cuewise.comparisons.plots.choices import gap, has_tests, learning, tested, tests
from cuewise.comparisons.plots.style import MAX_PANELS, Labels, drawn_labels, note_left_out
from cuewise.generative import arguments
from cuewise.generative.errors import unknown

__all__ = ["caption", "has_tests", "plot", "tested"]


class View(NamedTuple):
    draw: Callable[[xr.Dataset, str, Labels], Figure]
    when: str  # for its caption


LINES = View(belief_lines.lines, "before the feedback of each trial. Lines that coincide are striped")
VIEWS = {
    "raster": View(belief_heatmaps.raster, "before the feedback of each trial. Grey marks a trial without a value"),
    "final": View(
        belief_heatmaps.final, "as the last trial begins. An empty pale cell is 0, and a grey one does not apply"
    ),
    "record": View(belief_heatmaps.record, "as the learner chose it after the feedback of each trial"),
}


def _view(quantity: xr.DataArray) -> View:
    return VIEWS.get(quantity.attrs.get("view", ""), LINES)


def plot(data: xr.Dataset, what: str, cues: Sequence[str] | None, outcomes: Sequence[str] | None) -> Figure:
    """The figure of this name, or of this quantity. It names whatever it has no room for."""
    what = str(what)
    cues = arguments.names("cues", cues)
    outcomes = arguments.names("outcomes", outcomes)
    for dim, chosen in (("cue", cues), ("outcome", outcomes)):
        for name in chosen or ():
            if name not in data[dim].values:
                raise unknown(dim, name, data[dim].values.tolist())
    drawers = {"choices": learning, "tests": tests} | ({"gap": gap} if "batch" in data else {})
    if what in quantities(data):
        drawn, left_out = drawn_labels(data, what, {"cue": cues, "outcome": outcomes})
        figure = _view(data[what]).draw(data, what, drawn)
        for axis, labels in left_out.items():
            note_left_out(figure, axis.replace("_", " "), labels)
    elif what in drawers:
        figure = drawers[what](data)
    else:
        raise unknown("figure", what, [*drawers, *quantities(data)])
    if what != "tests":  # which has a row for each group's tests, and no panel
        note_left_out(figure, "group", data["group"].values[MAX_PANELS:])
    return figure


def caption(data: xr.Dataset, what: str) -> str:
    """How to read that figure."""
    if what in quantities(data):
        return _belief_caption(data, what)
    if what == "gap":
        return "The largest difference in choice probability on each trial."
    rings = " Rings are the posterior's." if "batch" in data else ""
    outcome = data["outcome"].item() if data.sizes["outcome"] == 1 else None
    if what == "tests" and outcome:
        return f"The probability that the learner expects {outcome}, on trials without feedback.{rings}"
    if what == "tests":
        return f"The learner's choices on trials without feedback.{rings}"
    measure = f"expects {outcome}" if outcome else "chooses the outcome that then comes"
    return f"The probability that the learner {measure}, before each trial's feedback.{rings}"


def _belief_caption(data: xr.Dataset, name: str) -> str:
    view = _view(data[name])
    text = f"{data[name].attrs['title']}, {view.when}."
    if "batch" in data and "outcome" in data[name].dims and view is LINES:
        text += " A band is drawn while its outcome is possible."
    if "batch" in data and (data[name].sel(statistic="identified") == 0).any():
        text += " The posterior is left out where the data do not identify it."
    return text
