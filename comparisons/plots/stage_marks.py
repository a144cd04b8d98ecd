"""The axis of trials, with its stages marked and named."""

from itertools import groupby
from typing import Any

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Annotation
from matplotlib.ticker import MaxNLocator

from cuewise.comparisons.plots.redrawing import STAGE
from cuewise.comparisons.plots.style import GREY, literal

MAX_STAGES = 12
SIZES = (8, 7, 6)  # points
LONGEST = 24  # letters of a name
GAP = 4  # points between two names


def mark_trials(axes: Axes, group_data: xr.Dataset, shade: bool = True) -> None:
    """Label the trial axis, shade every other stage or rule them off, and name the stages above."""
    if any(text.get_label() == STAGE for text in axes.texts):  # it is being redrawn
        return
    trials = group_data["trial"].values.tolist()
    stages = group_data["stage"].isel(run=0, missing_dims="ignore").values.tolist()
    spans = [
        (stage, [trial for trial, _ in run])
        for stage, run in groupby(zip(trials, stages, strict=True), lambda pair: pair[1])
    ]
    axes.set(xlabel="Trial", xlim=(trials[0] - 0.5, trials[-1] + 0.5))
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    if len(spans) > MAX_STAGES:
        return
    row: list[StageName] = []
    for number, (stage, span) in enumerate(spans):
        if number and not shade:
            axes.axvline(span[0] - 0.5, color="0.7", linewidth=0.7, zorder=0, label=STAGE)
        elif number % 2:
            axes.axvspan(span[0] - 0.5, span[-1] + 0.5, color="0.94", zorder=0, linewidth=0, label=STAGE)
        row.append(StageName(stage, (span[0] + span[-1]) / 2, row))
        axes.add_artist(row[-1])


class StageName(Annotation):
    """A name above its stage, which makes way for its neighbours. The room is known only when the figure is drawn."""

    def __init__(self, stage: str, middle: float, row: list["StageName"]) -> None:
        super().__init__("", (middle, 1), (0, 1), xycoords=("data", "axes fraction"), textcoords="offset points")
        self.set(ha="center", va="bottom", color=GREY, clip_on=False, label=STAGE)
        self.stage, self.row = stage, row
        self.write(SIZES[0], LONGEST)

    def write(self, size: float, letters: int) -> None:
        """Centre the name on its stage. One that is cut short keeps its last letter, which is often a number."""
        name = self.stage if len(self.stage) <= letters else f"{self.stage[: letters - 2]}…{self.stage[-1]}"
        self.set(text=literal(name), fontsize=size, x=0)

    def draw(self, renderer: RendererBase) -> None:
        if self is self.row[0] and self.get_visible():
            self._arrange_row(renderer)
        super().draw(renderer)

    def _arrange_row(self, renderer: RendererBase) -> None:
        """Shrink the names, and then shorten them, until they fit over the panel; then push them apart."""
        axes: Any = self.axes
        point = axes.figure.dpi / 72
        left, right = axes.bbox.padded(GAP * point).intervalx
        ways = [(size, LONGEST) for size in SIZES] + [(SIZES[-1], letters) for letters in (12, 9, 7, 5, 3, 2)]
        for size, letters in ways:
            for name in self.row:
                name.write(size, letters)
            boxes = [name.get_window_extent(renderer).padded(GAP / 2 * point) for name in self.row]
            if sum(box.width for box in boxes) <= right - left:
                break
        starts = []
        for box in boxes:
            starts.append(max(box.x0, left))
            left = starts[-1] + box.width
        for name, box, start in zip(self.row[::-1], boxes[::-1], starts[::-1], strict=True):
            right = min(start, right - box.width)
            name.set_x((right - box.x0) / point)
