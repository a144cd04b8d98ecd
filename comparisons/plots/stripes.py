"""Lines that coincide take turns on top, so that the stretch which they share is striped in their colours."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

STRIPES_PER_INCH = 11
NEAR = 0.01  # of the y axis: about the width of a line


def stripe(axes: Axes, lines: Sequence[Line2D]) -> None:
    """Draw each of these lines again, on the stripes that are its turn. They must share their x values."""
    if len(lines) < 2:
        return
    trials = np.asarray(lines[0].get_xdata(), float)
    count = 1 + int(STRIPES_PER_INCH * axes.bbox.width / axes.figure.dpi)
    halves = np.linspace(trials[0], trials[-1], 2 * count + 1)  # a line can break only at a point within a stripe
    edges, points = halves[::2], np.union1d(trials, halves)
    heights = np.array([np.interp(points, trials, np.asarray(line.get_ydata(), float)) for line in lines])
    stripe_number = np.searchsorted(edges, points[:-1], side="right")  # of each step from one point to the next
    width = NEAR * np.ptp(axes.get_ylim())
    for number, line in enumerate(lines):
        near = abs(heights - heights[number]) <= width
        together = near[:, :-1] & near[:, 1:]  # (line, step)
        sharing, earlier = together.sum(0), together[:number].sum(0)
        on_top = (sharing > 1) & (stripe_number % np.maximum(sharing, 1) == earlier)
        if on_top.any():
            ends = np.r_[on_top, False] | np.r_[False, on_top]
            again = Line2D(points, np.where(ends, heights[number], np.nan))
            again.update_from(line)
            again.set(
                label="_stripes", solid_capstyle="butt", zorder=line.get_zorder(), rasterized=line.get_rasterized()
            )
            axes.add_artist(again)
