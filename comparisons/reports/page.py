"""A report, which is described once and shown in three places: a page of HTML, a notebook's cell, and the terminal.

The markup is in `report.html.jinja`, which escapes all text.
"""

import re
from base64 import b64encode
from collections.abc import Callable, Iterable
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Template
from matplotlib.figure import Figure

from cuewise.comparisons.plots.formats import begin_every_format
from cuewise.comparisons.reports import rerun
from cuewise.comparisons.reports.methods import stated_inputs

MAX_ROWS = 400


class Picture(NamedTuple):
    """A figure of a page, which may still be being drawn."""

    place: int  # among the page's parts
    caption: str
    files: Callable[[], dict[str, bytes]]


class Page:
    """One self-contained page, built from top to bottom: each method adds one part."""

    def __init__(self) -> None:
        self._title = "cuewise"
        self._parts: list[str] = []
        self._pictures: dict[str, Picture] = {}

    def title(self, text: str) -> None:
        self._title = text
        self._parts.append(macros().title(text))

    def heading(self, text: str, anchor: str = "") -> None:
        self._parts.append(macros().heading(text, anchor))

    def definitions(self, terms: dict[str, str]) -> None:
        self._parts.append(macros().definitions(terms))

    def markup(self, part: str) -> None:
        """Add what another template has made. Plain text would be escaped."""
        self._parts.append(part)

    def text(self, text: str) -> None:
        self._parts.append(macros().paragraph(text))

    def key(self, text: str) -> None:
        """Text that explains a table. The terminal leaves it out."""
        self.text(text)

    def callout(self, lines: Iterable[str], kind: str = "answer") -> None:
        """Lines that stand out: an "answer", or a "warning"."""
        if listed := list(lines):
            self._parts.append(macros().callout(listed, kind))

    def code(self, text: str) -> None:
        self._parts.append(macros().code(text))

    def table(self, table: pd.DataFrame, digits: int = 3) -> None:
        """Add a table, unless it is empty."""
        if table.empty:
            return
        rows = [[_cell(value, digits) for value in row] for row in table.head(MAX_ROWS).itertuples(index=False)]
        self._parts.append(macros().table(list(table.columns), rows))
        if len(table) > MAX_ROWS:
            self.text(f"These are the first {MAX_ROWS} of {len(table):,} rows; the CSV files have them all.")

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        """Add a figure, and close it. It is saved beside the page, in every format."""
        name = name.replace("/", "-")  # a quantity's name is the user's, and may also be that of another figure
        while name in self._pictures:
            name += "-2"
        self._pictures[name] = Picture(len(self._parts), caption, begin_every_format(figure))
        self._parts.append(macros().figure(name, [], "", caption))  # its words, until `write` has the picture

    def terms(self, meanings: dict[str, str]) -> None:
        """Explain those of the terms that the page has used so far. A key lists a term's spellings."""
        text = re.sub("<[^>]*>", " ", " ".join(self._parts))  # any other < has been escaped
        words = set(re.findall(r"\w+(?:-\w+)*", text))
        used = {}
        for term, meaning in meanings.items():
            if spellings := [each for each in term.split(", ") if each in words]:
                used[", ".join(spellings)] = meaning
        if used:
            self.heading("Terms", anchor="terms")
            self.definitions(used)

    def provenance(self, summary: dict[str, Any]) -> None:
        """The command, files, inputs, seed and versions that a result's summary records."""
        self.heading("How this was made")
        for sentence, code in rerun.instructions(summary):
            self.text(sentence)
            if code:
                self._parts.append(macros().command(code))
        self.text("methods.md, in the same folder, has a paragraph for a paper, with its references.")
        self.definitions(stated_inputs(summary["inputs"] | {name: summary[name] for name in ("seed", "versions")}))

    def write(self, folder: Path) -> None:
        """Write `report.html`, and each figure beside it."""
        for name, picture in reversed(self._pictures.items()):
            formats = picture.files()
            for suffix, content in formats.items():
                (folder / f"{name}.{suffix}").write_bytes(content)
            svg = b64encode(formats["svg"]).decode()
            self._parts[picture.place] = macros().figure(name, list(formats), svg, picture.caption)
        html = macros().document(self._title, _resource(__package__, "report.css"), self._parts)
        (folder / "report.html").write_text(html, "utf-8")


class NotebookCell(Page):
    """The opening of a report, as a notebook shows it. A table is cut short after `rows` rows."""

    def __init__(self, rows: int = 20) -> None:
        super().__init__()
        self.rows = rows

    def title(self, text: str) -> None:
        self._parts.append(macros().notebook_title(text))

    def heading(self, text: str, anchor: str = "") -> None:
        self.title(text)

    def table(self, table: pd.DataFrame, digits: int = 3) -> None:
        super().table(table.head(self.rows), digits)
        if len(table) > self.rows:
            self.text(f"These are the first {self.rows} of {len(table):,} rows; tables() has them all.")

    def html(self) -> str:
        return str(macros().notebook_cell(self._parts))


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


def _resource(package: str, name: str) -> str:
    return files(package).joinpath(name).read_text("utf-8")


@cache
def macros(package: str = __package__, name: str = "report.html.jinja") -> Any:
    """The macros of a template in this package's folder. They escape every value."""
    return Template(_resource(package, name), autoescape=True, trim_blocks=True).module


def _cell(value: Any, digits: int) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    return f"{value:z.{digits}f}" if pd.api.types.is_float(value) else str(value)
