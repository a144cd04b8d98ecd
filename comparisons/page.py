"""A report: one self-contained HTML page, with its figures also as SVG files. All text is escaped here."""

import io
import warnings
from base64 import b64encode
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

MAX_ROWS = 400


class Page:
    def __init__(self) -> None:
        self._title = "cuewise"
        self._parts: list[str] = []
        self._figures: dict[str, bytes] = {}

    def title(self, text: str) -> None:
        self._title = text
        self._parts.append(f"<h1>{escape(text)}</h1>")

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def text(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def callout(self, lines: Iterable[str], kind: str = "answer") -> None:
        """Lines that stand out: an "answer", or a "warning"."""
        if inside := "".join(f"<p>{escape(line)}</p>" for line in lines):
            self._parts.append(f'<div class="{kind}">{inside}</div>')

    def code(self, text: str) -> None:
        self._parts.append(f"<pre>{escape(text)}</pre>")

    def table(self, table: pd.DataFrame, digits: int = 3) -> None:
        html = table.head(MAX_ROWS).to_html(
            index=False, border=0, na_rep="", float_format=lambda number: f"{number:z.{digits}f}"
        )
        self._parts.append(f'<div class="wide">{html}</div>')
        if len(table) > MAX_ROWS:
            self.text(f"These are the first {MAX_ROWS} of {len(table):,} rows; the CSV files have them all.")

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        """Add a figure, and close it."""
        name = name.replace("/", "-")  # a quantity's name is the user's, and may also be that of another figure
        while f"{name}.svg" in self._figures:
            name += "-2"
        self._figures[f"{name}.svg"] = svg = as_svg(figure)
        self._parts.append(
            f'<figure><img alt="{escape(caption)}" src="data:image/svg+xml;base64,{b64encode(svg).decode()}">'
            f"<figcaption>{escape(caption)} <code>{escape(name)}.svg</code></figcaption></figure>"
        )

    def provenance(self, summary: dict[str, Any]) -> None:
        self.heading("How this was made")
        shown = {name: value for name, value in summary["inputs"].items() if value not in (None, [], {})}
        shown.pop("design_source", None)
        shown |= {"seed": summary["seed"], "versions": summary["versions"]}
        rows = "".join(
            f"<dt>{escape(name.replace('_', ' '))}</dt><dd>{escape(_in_words(value))}</dd>"
            for name, value in shown.items()
        )
        self._parts.append(f"<dl>{rows}</dl>")

    def write(self, folder: Path) -> None:
        for name, svg in self._figures.items():
            (folder / name).write_bytes(svg)
        style = files("cuewise.comparisons").joinpath("report.css").read_text("utf-8")
        (folder / "report.html").write_text(
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{escape(self._title)}</title><style>{style}</style></head>\n"
            f"<body>\n{'\n'.join(self._parts)}\n</body></html>\n",
            "utf-8",
        )


class Cell(Page):
    """The opening of a report, as a notebook shows it."""

    STYLE = (
        ".cuewise p { margin: 0.3em 0 } .cuewise .wide { overflow-x: auto }"
        ".cuewise .wide :is(th, td) { text-align: left }"
        ".cuewise :is(.answer, .warning) { border-left: 4px solid #0072b2; padding-left: 0.8em; margin: 0.6em 0 }"
        ".cuewise .warning { border-color: #d55e00 }"
    )

    def __init__(self, rows: int = 20) -> None:
        super().__init__()
        self.rows, self.has_table = rows, False

    def title(self, text: str) -> None:
        self._parts.append(f"<p><strong>{escape(text)}</strong></p>")  # a heading would enter the notebook's contents

    def table(self, table: pd.DataFrame, digits: int = 3) -> None:
        self.has_table = True
        super().table(table.head(self.rows), digits)
        if len(table) > self.rows:
            self.text(f"These are the first {self.rows} of {len(table):,} rows; tables() has them all.")

    def html(self) -> str:
        # The last two classes keep MathJax from reading a user's `$` as mathematics.
        classes = "cuewise tex2jax_ignore mathjax_ignore"
        return f'<div class="{classes}"><style>{self.STYLE}</style>{"".join(self._parts)}</div>'


def as_svg(figure: Figure) -> bytes:
    """The figure as SVG. It is then closed."""
    buffer = io.BytesIO()
    # Text stays text, so it can be edited, and the browser supplies any script that matplotlib's font lacks.
    with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "cuewise"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support|constrained_layout")
        figure.savefig(buffer, format="svg", dpi=200, metadata={"Date": None})
    plt.close(figure)
    return buffer.getvalue()


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} = {_in_words(each)}" for name, each in value.items())
    return f"({'; '.join(map(_in_words, value))})" if isinstance(value, list) else str(value)
