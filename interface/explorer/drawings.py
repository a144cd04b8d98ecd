"""Drawing only what a slider moves.

A slider moves lines and bars, and seldom the words around them, on which matplotlib spends most of its time. So a plot
is drawn again in the figure that it had, and its SVG has two layers: a still one, which is kept, and a moving one over
it. Animations do the same with pixels, and call it blitting.
"""

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from cuewise.comparisons.plots.formats import as_svg, drop_layout_engine, settle_layout
from cuewise.comparisons.plots.redrawing import plotted, redrawing

PLOTS = 32  # that are kept


class Layout(NamedTuple):
    """Where the panels and the figure's own texts went, to leave room for these words; and the still layer."""

    panels: list[Bbox]
    texts: list[tuple[float, float]]
    words: Hashable
    still: str

    @classmethod
    def settle(cls, figure: Figure) -> Self:
        settle_layout(figure)
        for axes in figure.axes:
            if not axes.get_ylabel():  # or matplotlib would measure the ticks at each move, to place an empty label
                axes.yaxis.set_label_coords(0, 0.5)
        panels = [each.get_position() for each in figure.axes]
        texts = [each.get_position() for each in figure.texts]
        return cls(panels, texts, _words(figure), _layer(figure, _parts(figure) - _moving(figure), "still"))

    def apply(self, figure: Figure) -> None:
        for axes, position in zip(figure.axes, self.panels, strict=True):
            axes.set_position(position)
            axes.set_in_layout(True)  # so that it can still be settled afresh
        for text, place in zip(figure.texts, self.texts, strict=True):
            text.set_position(place)


@dataclass
class Drawing:
    """One plot, as the values in it change."""

    figure: Figure | None = None
    layout: Layout | None = None

    def svg(self, plot: Callable[[], Figure]) -> str:
        """The figure that `plot` makes. Of its own texts, only the title may differ from last time."""
        earlier, self.figure = self.figure, None  # an error may leave it half drawn
        with redrawing(earlier):
            figure = plot()
        if any(each.colorbar for axes in figure.axes for each in axes.collections):  # a bar's place is not just a box
            return as_svg(figure).decode()
        if self.layout:
            self.layout.apply(figure)
        if not self.layout or self.layout.words != _words(figure):
            self.layout = Layout.settle(figure)
        drop_layout_engine(figure)
        still, moving = self.layout.still, _layer(figure, _moving(figure), "moving")
        self.figure = figure
        return still[: still.rindex("</svg>")] + moving[moving.index("<g ") :]


@lru_cache(maxsize=PLOTS)
def drawing_of(*plot: Hashable) -> Drawing:
    """The drawing that is kept for a plot, which is named by all that decides it but the learner's parameters."""
    return Drawing()


def _parts(figure: Figure) -> set[Artist]:
    return {part for whole in (figure, *figure.axes) for part in whole.get_children()} - set(figure.axes)


def _moving(figure: Figure) -> set[Artist]:
    """The title, what is plotted, the y axes that follow it, and the spines, which lie over it."""
    parts: set[Artist] = {text for text in figure.texts if text.get_text() == figure.get_suptitle()}
    for axes in figure.axes:
        parts.update(plotted(axes), axes.spines.values())
        if axes.get_autoscaley_on():
            parts.add(axes.yaxis)
    return parts


def _layer(figure: Figure, parts: Iterable[Artist], name: str) -> str:
    """An SVG of these parts alone, whose ids are not those of a layer with another name."""
    others = [each for each in _parts(figure).difference(parts) if each.get_visible()]
    for each in others:
        each.set_visible(False)
    svg = as_svg(figure, salt=name).decode()
    for each in others:
        each.set_visible(True)
    return svg.replace('<g id="', f'<g id="{name}_')


def _words(figure: Figure) -> Hashable:
    """Whatever the parameters can change of the still layer, or of the room that is needed around the panels."""
    keys = [text.get_text() for key in figure.legends for text in key.get_texts()]
    return *figure.get_size_inches(), *keys, *map(_panel_words, figure.axes)


def _panel_words(axes: Axes) -> Hashable:
    """The same for one panel. All digits are equally wide, so only the longest number on a moving axis matters."""
    if not axes.get_autoscaley_on():
        return axes.get_ylim()
    formatter = axes.yaxis.get_major_formatter()
    numbers = [re.sub(r"\d", "0", each) for each in formatter.format_ticks(list(axes.yaxis.get_majorticklocs()))]
    return max(numbers, key=len), formatter.get_offset()
