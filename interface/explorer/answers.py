"""The explorer's answers. They come from the public functions, so the command line gives the same numbers."""

import io
import textwrap
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from matplotlib.figure import Figure

from cuewise.comparisons.datasets import quantities
from cuewise.comparisons.plots import figures
from cuewise.comparisons.plots.style import MAX_LABELS, at_width
from cuewise.comparisons.reports.result import write_csv
from cuewise.comparisons.trial_by_trial.compare import compare
from cuewise.comparisons.trial_by_trial.comparison_result import Comparison
from cuewise.comparisons.trial_by_trial.simulate import simulate
from cuewise.comparisons.trial_by_trial.simulation_result import Simulation
from cuewise.explorer import gallery
from cuewise.explorer.drawings import drawing_of
from cuewise.explorer.references import BACKGROUND
from cuewise.explorer.settings import Settings, builtin_name, field, menu
from cuewise.generative.designs.design import Design
from cuewise.generative.designs.stages import total_length
from cuewise.generative.errors import CuewiseWarning, InputError, unknown
from cuewise.generative.parameters import Parameter
from cuewise.generative.readers.load_design import parse_design

# A slip such as `repeat = 10000` must not start an hour's work.
MAX_TRIALS = 2000
MAX_REFERENCE_TRIALS = 400
WIDTH = Parameter("width", 9.0, "of a figure, in inches", "[4, 20]")
LETTERS_PER_INCH = 12  # of a figure's title
LINE = 0.18  # inches
TITLES = {"tests": "On the tests", "choices": "Trial by trial", "gap": "Gap from the reference"}
MEANINGS = {
    "weight": "How strongly each cue predicts the outcome. Below 0, it predicts its absence.",
    "attention": "The more attention a cue has, the more is learned about it.",
    "bias_weight": "The bias cue joins every trial, and counts for more where the cues shown have little attention.",
}


def design(request: Any) -> dict[str, Any]:
    """What the design is about, and how its text was read."""
    parsed = _parse(field(request, "design", str))
    return {
        "about": gallery.about(parsed),
        "table": parsed._repr_html_(),
        "cues": parsed.cues,
        "cues_by_default": MAX_LABELS,
        "warnings": parsed.warnings,
    }


def run(request: Any) -> dict[str, Any]:
    """What can be drawn and downloaded of a result, and how to get it again."""
    settings = Settings.read(request)
    data = first_run(settings).data
    names = ["choices", *quantities(data)]
    if figures.has_tests(data):
        names.insert(0, "tests")
    if settings.reference:
        names.append("gap")
    drawn = {
        name: {
            "title": TITLES.get(name) or data[name].attrs["title"],
            "caption": f"{figures.caption(data, name)} {MEANINGS.get(name, '')}",
        }
        for name in names
    }
    return {
        "title": settings.learner_title,
        "file_stem": settings.file_stem,
        "figures": drawn,
        "tables": ["choices", "beliefs", "effects"],
        "command": settings.command(),
        "script": settings.script(),
        "design_file": None if settings.builtin else settings.design_file,
    }


def figure(request: Any) -> str:
    settings = Settings.read(request)
    width = float(WIDTH.read(request.get("width", WIDTH.default)))
    name = field(request, "name", str)
    drawing = drawing_of(replace(settings, parameters=()), settings.cues, name, width)
    return drawing.svg(partial(titled_plot, settings, name, width))


def titled_plot(settings: Settings, name: str, width: float) -> Figure:
    """A result's plot, under a title that says what it is of, since it may be downloaded."""
    with at_width(width):
        drawn = first_run(settings).plot(name, cues=settings.cues)
    titles = [f"{settings.learner_title} on {settings.builtin or 'your design'}"]
    if settings.reference:
        titles.append(f"Posterior: the {settings.model} model")
    titles.append(drawn.get_suptitle())
    lines = [line for title in titles for line in textwrap.wrap(title, int(LETTERS_PER_INCH * width))]
    drawn.suptitle("\n".join(lines), x=0.01, ha="left", fontsize="medium")
    drawn.set_figheight(drawn.get_figheight() + LINE * len(lines))
    return drawn


def claims(request: Any) -> str:
    """Whether the learner shows the design's effects."""
    settings = Settings.read(request)
    return gallery.claims(_parse(settings.design), result(settings))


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
    return BACKGROUND.ask(Settings.read(request), compute)


ANSWERS: dict[str, Callable[[Any], Any]] = {
    "/menu": lambda request: menu(),
    "/design": design,
    "/run": run,
    "/figure": figure,
    "/claims": claims,
    "/table": table,
    "/reference": reference,
}


@lru_cache(maxsize=8)
def result(settings: Settings) -> Simulation | Comparison:
    """What the command gives, with sizes that are means over runs."""
    return BACKGROUND.finished(settings) or compute(settings)


@lru_cache(maxsize=8)
def first_run(settings: Settings) -> Simulation | Comparison:
    """Figures are those of run 1, so a slider need not wait for the others."""
    return result(settings) if settings.reference else compute(settings, runs=1)


def compute(settings: Settings, runs: int | None = None) -> Simulation | Comparison:
    options: dict[str, Any] = {"parameters": dict(settings.parameters), "order": settings.order, "seed": settings.seed}
    parsed = _parse(settings.design)
    if settings.reference:
        _check_length(parsed, MAX_REFERENCE_TRIALS, "the explorer draws a reference for", "compare")
    with warnings.catch_warnings(action="ignore", category=CuewiseWarning):  # the page shows them, from the summary
        return (compare if settings.reference else simulate)(parsed, settings.learner, runs=runs, **options)


@lru_cache(maxsize=8)
def _parse(text: str) -> Design:
    name = builtin_name(text)
    with warnings.catch_warnings(action="ignore", category=CuewiseWarning):  # the design keeps them
        parsed = parse_design(text, name or "your design")
    _check_length(parsed, MAX_TRIALS, "the explorer runs", "simulate")
    return parsed if name else gallery.without_published(parsed)


def _check_length(parsed: Design, limit: int, doing: str, command: str) -> None:
    trials = sum(map(total_length, parsed.stages.values()))
    if trials > limit:
        raise InputError(f"{doing} at most {limit:,} trials, and this design has {trials:,}; use `cuewise {command}`")
