"""Drawing a plot again, with other values, in the figure that it had.

Making the panels, their ticks and a legend takes matplotlib far longer than plotting in them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

STAGE = "_stage"  # the label of what marks a stage, and so stays

_earlier: ContextVar[Figure | None] = ContextVar("earlier", default=None)


@contextmanager
def redrawing(figure: Figure | None) -> Iterator[None]:
    """Within this, `panels` gives this figure in place of a new one. It must hold the same plot of the same trials."""
    previous = _earlier.set(figure)
    try:
        yield
    finally:
        _earlier.reset(previous)


def emptied(size: tuple[float, float]) -> Figure | None:
    """The figure that is being redrawn, if any: at this size, with nothing plotted, and yet to be laid out."""
    if figure := _earlier.get():
        figure.set_size_inches(size)
        figure.set_layout_engine("constrained")
        for text in figure.texts:
            text.set_text("")
        for axes in figure.axes:
            for artist in plotted(axes):
                artist.remove()
            axes.containers.clear()
            axes.relim()
            axes.set_autoscaley_on(True)
            if place := axes.get_subplotspec():
                axes.set_subplotspec(place)  # which undoes the layout
    return figure


def plotted(axes: Axes) -> list[Artist]:
    """The lines, bars, bands and numbers in a panel."""
    return [each for each in (*axes.lines, *axes.patches, *axes.collections, *axes.texts) if each.get_label() != STAGE]
