"""A report, which is described once and shown in three places: a page of HTML, a notebook's cell, and the terminal.

The markup is in `report.html.jinja`, which escapes all text.
"""

import io
import warnings
from base64 import b64encode
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from jinja2 import Template
from matplotlib.figure import Figure

MAX_ROWS = 400
HARMLESS = "Glyph|Matplotlib currently does not support|constrained_layout"  # matplotlib's warnings


class Page:
    """One self-contained page, built from top to bottom: each method adds one part."""

    def __init__(self) -> None:
        self._title = "cuewise"
        self._parts: list[str] = []
        self._figures: dict[str, bytes] = {}

    def title(self, text: str) -> None:
        self._title = text
        self._parts.append(_macros().title(text))

    def heading(self, text: str, anchor: str = "") -> None:
        self._parts.append(_macros().heading(text, anchor))

    def definitions(self, terms: dict[str, str]) -> None:
        self._parts.append(_macros().definitions(terms))

    def markup(self, part: str) -> None:
        """Add what another template has made. Plain text would be escaped."""
        self._parts.append(part)

    def text(self, text: str) -> None:
        self._parts.append(_macros().paragraph(text))

    def key(self, text: str) -> None:
        """Text that explains a table. The terminal leaves it out."""
        self.text(text)

    def callout(self, lines: Iterable[str], kind: str = "answer") -> None:
        """Lines that stand out: an "answer", or a "warning"."""
        if listed := list(lines):
            self._parts.append(_macros().callout(listed, kind))

    def code(self, text: str) -> None:
        self._parts.append(_macros().code(text))

    def table(self, table: pd.DataFrame, digits: int = 3) -> None:
        """Add a table, unless it is empty."""
        if table.empty:
            return
        rows = [[_cell(value, digits) for value in row] for row in table.head(MAX_ROWS).itertuples(index=False)]
        self._parts.append(_macros().table(list(table.columns), rows))
        if len(table) > MAX_ROWS:
            self.text(f"These are the first {MAX_ROWS} of {len(table):,} rows; the CSV files have them all.")

    def figure(self, name: str, figure: Figure, caption: str, pdf: bool = False) -> None:
        """Add a figure, and close it. With `pdf`, it is also saved for print."""
        name = name.replace("/", "-")  # a quantity's name is the user's, and may also be that of another figure
        while f"{name}.svg" in self._figures:
            name += "-2"
        file = f"{name}.svg"
        if pdf:
            self._figures[f"{name}.pdf"] = _as_pdf(figure)
        svg = as_svg(figure)
        self._figures[file] = svg
        self._parts.append(_macros().figure(file, b64encode(svg).decode(), caption))

    def provenance(self, summary: dict[str, Any]) -> None:
        """The inputs, seed and versions that a result's summary records."""
        self.heading("How this was made")
        shown = {name: value for name, value in summary["inputs"].items() if value not in (None, [], {})}
        for elsewhere in ("design_source", "input_warnings"):
            shown.pop(elsewhere, None)
        shown |= {"seed": summary["seed"], "versions": summary["versions"]}
        terms = {name.replace("_", " "): _in_words(value) for name, value in shown.items()}
        self.definitions(terms)

    def write(self, folder: Path) -> None:
        """Write `report.html`, and each figure beside it."""
        for name, svg in self._figures.items():
            (folder / name).write_bytes(svg)
        html = _macros().document(self._title, _resource("report.css"), self._parts)
        (folder / "report.html").write_text(html, "utf-8")


class NotebookCell(Page):
    """The opening of a report, as a notebook shows it. A table is cut short after `rows` rows."""

    def __init__(self, rows: int = 20) -> None:
        super().__init__()
        self.rows = rows

    def title(self, text: str) -> None:
        self._parts.append(_macros().notebook_title(text))

    def heading(self, text: str, anchor: str = "") -> None:
        self.title(text)

    def table(self, table: pd.DataFrame, digits: int = 3) -> None:
        super().table(table.head(self.rows), digits)
        if len(table) > self.rows:
            self.text(f"These are the first {self.rows} of {len(table):,} rows; tables() has them all.")

    def html(self) -> str:
        return str(_macros().notebook_cell(self._parts))


class Terminal(Page):
    """The opening of a report, as plain text."""

    ROWS = 60

    def title(self, text: str) -> None:
        self._parts.append(text)

    def heading(self, text: str, anchor: str = "") -> None:
        """Its tables speak for themselves."""

    def key(self, text: str) -> None:
        """The report has it."""

    def callout(self, lines: Iterable[str], kind: str = "answer") -> None:
        self._parts.append("\n".join(lines))

    def table(self, table: pd.DataFrame, digits: int = 3) -> None:
        if not table.empty:
            self._parts.append(table.map(_cell, digits=digits).to_string(index=False, max_rows=self.ROWS))

    text = code = title

    def __str__(self) -> str:
        return "\n\n".join(filter(None, self._parts))


def _resource(name: str) -> str:
    """The text of a file beside this one."""
    return files(__package__).joinpath(name).read_text("utf-8")


@cache
def _macros() -> Any:
    return Template(_resource("report.html.jinja"), autoescape=True, trim_blocks=True).module


def as_svg(figure: Figure) -> bytes:
    """The figure as SVG. It is then closed."""
    buffer = io.BytesIO()
    # Text stays text, so it can be edited, and the browser supplies any script that matplotlib's font lacks.
    with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "cuewise"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", HARMLESS)
        settle_layout(figure)
        figure.savefig(buffer, format="svg", dpi=200, metadata={"Date": None})
    plt.close(figure)
    return buffer.getvalue()


def settle_layout(figure: Figure) -> None:
    """Lay the figure out for good. While it has a layout engine, saving it draws it twice."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    drop_layout_engine(figure)


def drop_layout_engine(figure: Figure) -> None:
    """Leave the figure's parts where they are, whatever layout the user's settings ask for."""
    with plt.rc_context({"figure.autolayout": False, "figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)


def _cell(value: Any, digits: int) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    return f"{value:z.{digits}f}" if pd.api.types.is_float(value) else str(value)


def _as_pdf(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", HARMLESS)
        figure.savefig(buffer, format="pdf", metadata={"CreationDate": None})
    return buffer.getvalue()


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} = {_in_words(each)}" for name, each in value.items())
    return f"({'; '.join(map(_in_words, value))})" if isinstance(value, list) else str(value)
