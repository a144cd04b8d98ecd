"""A figure as files: SVG for a report's page, and PDF and PNG for print."""

import io
import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from cuewise.comparisons.parallel.second_core import begin

HARMLESS = "Glyph|Matplotlib currently does not support|constrained_layout"  # matplotlib's warnings
PRINT_PIXELS = 2100  # across a figure: 300 dpi at the 7 inches of a journal's page, and 600 in one of its columns
LEAST_DPI = 200  # for a figure that is too wide for any page
MOST_PIXELS = 5e7  # in all, which take 200 MB to draw
FOR_PRINT: dict[str, dict[str, Any]] = {
    "pdf": {"metadata": {"CreationDate": None}},
    "png": {"pil_kwargs": {"compress_level": 1}},
}
LEAST_PAGE_WIDTH = 7.0  # inches. A page would blow a narrower figure's text up to several times its own
SETTINGS: dict[Any, Any] = {
    "svg.fonttype": "none",  # so text can be edited, and the browser supplies any script that matplotlib's font lacks
    "pdf.fonttype": 42,  # TrueType, since journals refuse Type 3
}


def begin_every_format(figure: Figure) -> Callable[[], dict[str, bytes]]:
    """Close the figure, and begin `in_every_format`, on a second core if there is one. The function gives its files."""
    plt.close(figure)
    FigureCanvasAgg(figure)  # in place of that of its window, if it had one
    style = {name: plt.rcParams[name] for name in plt.rcParams if name != "backend"}
    return begin(partial(_in_style, style, figure))


def _in_style(style: dict[Any, Any], figure: Figure) -> dict[str, bytes]:
    """Another process would not know the settings that a user's file has made."""
    with plt.rc_context(style):
        return in_every_format(figure)


def in_every_format(figure: Figure) -> dict[str, bytes]:
    """The figure's files, by their suffixes. It is then closed."""
    engine = figure.get_layout_engine()
    settle_layout(figure)
    width, height = figure.get_size_inches()
    dpi = max(math.ceil(PRINT_PIXELS / width), LEAST_DPI)
    dpi = min(dpi, int(math.sqrt(MOST_PIXELS / (width * height))))
    printed = {suffix: _saved(figure, suffix, dpi=dpi, **options) for suffix, options in FOR_PRINT.items()}
    if engine and width < LEAST_PAGE_WIDTH:
        figure.set_size_inches(LEAST_PAGE_WIDTH, height)
        figure.set_layout_engine(engine)
    return {"svg": as_svg(figure)} | printed


def as_svg(figure: Figure, salt: str = "cuewise") -> bytes:
    """The figure as SVG, whose ids follow from `salt` and not from chance. It is then closed."""
    settle_layout(figure)
    svg = _saved(figure, "svg", salt, dpi=200, metadata={"Date": None})
    plt.close(figure)
    return svg


def _saved(figure: Figure, suffix: str, salt: str = "", **options: Any) -> bytes:
    buffer = io.BytesIO()
    with plt.rc_context(SETTINGS | {"svg.hashsalt": salt}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", HARMLESS)
        figure.savefig(buffer, format=suffix, **options)
    return buffer.getvalue()


def settle_layout(figure: Figure) -> None:
    """Lay the figure out for good. While it has a layout engine, saving it draws it twice."""
    if engine := figure.get_layout_engine():
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", HARMLESS)
            engine.execute(figure)
        drop_layout_engine(figure)


def drop_layout_engine(figure: Figure) -> None:
    """Leave the figure's parts where they are, whatever layout the user's settings ask for."""
    with plt.rc_context({"figure.autolayout": False, "figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)
