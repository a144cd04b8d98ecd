"""One colour for each cue, in every figure of a result.

The cues take the first colours, in their order. Outcomes and compounds take those that follow, so that none of them
is mistaken for a cue.
"""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from cuewise.comparisons.plots.style import COLOURS, GREY
from cuewise.generative.designs import notation

# After Okabe and Ito's six hues, each is the colour of middling lightness that lies farthest from all before it.
PALETTE = (
    *COLOURS[:6],
    *("#771188", "#88DD55", "#880000", "#8866DD", "#887700", "#005500", "#332299", "#CCBBFF", "#00DDCC", "#AA2266"),
    *("#FFAA99", "#BBCC99", "#DD88FF", "#885588", "#99AA33", "#FF6677", "#995544", "#004477", "#662244", "#007777"),
    *("#008800", "#5588FF", "#4455CC", "#BB8855", "#BB55BB", "#663300", "#22BB55", "#CC3344", "#FF77CC", "#9988CC"),
)
SHAPES = "ovs^PX<>"
MAX_STIMULI = 16  # that a legend tells apart
TEST = "test"


def label_colours(data: xr.Dataset, axis: str) -> dict[Any, str]:
    """The colour of each label of an axis, whichever of them are drawn. Any axis that lists the cues has theirs."""
    labels = data[axis].values.tolist()
    first = 0 if labels == data["cue"].values.tolist() and axis != "outcome" else data.sizes["cue"]
    return _from(first, labels)


def stimulus_colours(data: xr.Dataset) -> dict[str, str]:
    """The colour of what each trial shows. A cue that is shown alone has its own."""
    alone = {notation.label(((cue, 1.0),)): colour for cue, colour in label_colours(data, "cue").items()}
    compounds = sorted(set(data["cues"].values.flat) - {*alone, "", "-"})
    outcomes = data.sizes["outcome"] if data.sizes["outcome"] > 1 else 0  # a single one needs no colour
    return alone | _from(data.sizes["cue"] + outcomes, compounds)


def _from(first: int, labels: list[Any]) -> dict[Any, str]:
    return {label: PALETTE[place % len(PALETTE)] for place, label in enumerate(labels, first)}


class TrialMarks:
    """How a trial is marked: in the colour of what it shows, and in the shape of what follows."""

    def __init__(self, data: xr.Dataset, stimuli: np.ndarray, results: np.ndarray) -> None:
        shown = set(stimuli)
        colours = {stimulus: colour for stimulus, colour in stimulus_colours(data).items() if stimulus in shown}
        self._colours = colours if len(colours) <= MAX_STIMULI else {}
        self._has_others = len(self._colours) < len(shown)
        followed = sorted(set(results) - {TEST})
        self._shapes = dict(zip(followed, SHAPES, strict=False)) if len(followed) <= len(SHAPES) else {}
        if TEST in results:
            self._shapes[TEST] = "D"

    def colour(self, stimulus: str) -> str:
        return self._colours.get(stimulus, GREY)

    def shape(self, result: str) -> str:
        return self._shapes.get(result, "o")

    def key(self) -> dict[str, Any]:
        """The entries of a legend."""
        key: dict[str, Any] = {stimulus: Patch(color=colour) for stimulus, colour in self._colours.items()}
        if self._has_others:
            key["no cue" if self._colours else "any trial"] = Patch(color=GREY)
        for result, shape in self._shapes.items():
            name = "test trial" if result == TEST else result
            key[name] = Line2D([], [], color=GREY, marker=shape, markersize=4.5, linestyle="")
        return key
