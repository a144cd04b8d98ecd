"""The explorer's answers. They come from the public functions, so the command line gives the same numbers."""

import io
import textwrap
import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from cuewise.comparisons.datasets import quantities
from cuewise.comparisons.plots import figures
from cuewise.comparisons.reports.page import as_svg
from cuewise.comparisons.reports.result import write_csv
from cuewise.comparisons.trial_by_trial.compare import compare
from cuewise.comparisons.trial_by_trial.comparison_result import Comparison
from cuewise.comparisons.trial_by_trial.simulate import Simulation, simulate
from cuewise.explorer.layouts import lay_out
from cuewise.explorer.references import BACKGROUND
from cuewise.explorer.settings import Settings, field, menu
from cuewise.generative.designs.design import Design
from cuewise.generative.errors import CuewiseWarning, InputError, unknown
from cuewise.generative.parameters import Parameter
from cuewise.generative.readers.load_design import parse_design

# A slip such as `repeat = 10000` must not start an hour's work.
MAX_TRIALS = 2000
MAX_REFERENCE_TRIALS = 400
WIDTH = Parameter("width", 9.0, "of a figure, in inches", "[4, 20]")
HEIGHT = 0.85  # of a report's figure, so that more fit on a screen
LETTERS_PER_INCH = 12  # of a figure's title
LINE = 0.18  # inches


def design(request: Any) -> dict[str, Any]:
    """How the text was read."""
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", CuewiseWarning)
        found = parse_design(field(request, "design", str))
    _check_length(found, MAX_TRIALS, "the explorer runs", "simulate")
    return {"table": found._repr_html_(), "cues": found.cues, "warnings": [str(each.message) for each in raised]}


def run(request: Any) -> dict[str, Any]:
    """A result in short, what can be drawn and downloaded of it, and how to get it again."""
    settings = Settings.read(request)
    found = result(settings)
    drawn = {"tests": "Test choices"} if len(figures.tested(found.data)) else {}
    drawn |= {name: found.data[name].attrs["title"] for name in sorted(quantities(found.data))}
    drawn |= {"choices": "Choices in training"}
    if settings.reference:
        drawn["gap"] = "Gap from the reference"
    return {
        "title": settings.learner_title,
        "file_stem": settings.file_stem,
        "summary": found._repr_html_(),
        "figures": drawn,
        "tables": ["choices", "beliefs", "effects"],
        "command": settings.command(),
        "script": settings.script(),
        "design_file": None if settings.builtin else settings.design_file,
    }


def figure(request: Any) -> str:
    settings = Settings.read(request)
    width = float(WIDTH.read(request.get("width", WIDTH.default)))
    drawn = result(settings).plot(field(request, "name", str), cues=settings.cues)
    titles = [f"{settings.learner_title} on {settings.builtin or 'your design'}"]
    if settings.reference:
        titles.append(f"Posterior: the {settings.model} model")
    titles.append(drawn.get_suptitle())
    lines = [line for title in titles for line in textwrap.wrap(title, int(LETTERS_PER_INCH * width))]
    drawn.suptitle("\n".join(lines), x=0.01, ha="left", fontsize="medium")
    drawn.set_size_inches(width, HEIGHT * drawn.get_figheight() + LINE * len(lines))
    lay_out(drawn)
    return as_svg(drawn).decode()


def table(request: Any) -> str:
    tables = result(Settings.read(request)).tables()
    name = field(request, "name", str)
    if name not in tables:
        raise unknown("table", name, tables)
    text = io.StringIO()
    write_csv(tables[name], text)
    return text.getvalue()


def reference(request: Any) -> dict[str, Any]:
    """How far the reference has come. The page asks for its results only once it is done."""
    return BACKGROUND.ask(Settings.read(request))


ANSWERS: dict[str, Callable[[Any], Any]] = {
    "/menu": lambda request: menu(),
    "/design": design,
    "/run": run,
    "/figure": figure,
    "/table": table,
    "/reference": reference,
}


@lru_cache(maxsize=8)
def result(settings: Settings) -> Simulation | Comparison:
    return BACKGROUND.finished(settings) or compute(settings)


def compute(settings: Settings) -> Simulation | Comparison:
    options: dict[str, Any] = {"parameters": dict(settings.parameters), "order": settings.order, "seed": settings.seed}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CuewiseWarning)  # the page shows them, from the design and the summary
        found = parse_design(settings.design, settings.builtin or "your design")
        _check_length(found, MAX_TRIALS, "the explorer runs", "simulate")
        if not settings.reference:
            return simulate(found, settings.learner, **options)
        _check_length(found, MAX_REFERENCE_TRIALS, "the explorer draws a reference for", "compare")
        return compare(found, settings.learner, **options)


def _check_length(found: Design, limit: int, doing: str, command: str) -> None:
    trials = sum(stage.length for stages in found.stages.values() for stage in stages)
    if trials > limit:
        raise InputError(f"{doing} at most {limit:,} trials, and this design has {trials:,}; use `cuewise {command}`")
