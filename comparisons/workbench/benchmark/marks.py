"""How a cell of the scoreboard is marked, in the figure and in the report alike."""

from typing import Any, NamedTuple

from cuewise.comparisons.plots.style import COLOURS

SHADES = {
    "Shown at the defaults": COLOURS[0],
    "Shown with other parameters": "#a9d3ee",
    "Only where the learner warns": "#f6d9a8",
    "Not found": "#e6e6e6",
    "Not shown at the defaults; no search": "#d5d5d5",
    "Cannot be run (×)": "white",
}
OPPOSITE = ("▼", "The opposite at the defaults")
OPPOSITE_COLOUR = "#b02a00"
TOGETHER = ("•", "In the best single set")
LETTERS = {  # by verdict
    "in-the-model": ("M", "The model shows it too"),
    "only-in-approximation": ("A", "Only in the approximation"),
    "only-in-model": ("m", "Only in the model"),
    "reversed": ("R", "The model goes the other way"),
    "borderline": ("B", "Borderline: alike in size"),
    "undecided": ("?", "Undecided"),
}


class Marks(NamedTuple):
    """What one cell shows."""

    shade: str  # a key of SHADES
    ink: str
    letter: str
    is_opposite: bool


def marks(score: Any) -> Marks:
    """The marks for a row of the scores."""
    verdict = "undecided" if score.defaults == "undecided" else score.verdict
    letter = "×" if score.defaults == "cannot-run" else LETTERS.get(verdict, ("",))[0]
    return Marks(
        _shade(score), "white" if score.defaults == "present" else "black", letter, score.defaults == "opposite"
    )


def _shade(score: Any) -> str:
    shown, elsewhere, doubtful, not_found, not_searched, cannot_run = SHADES
    if score.defaults == "present":
        return shown
    if score.found_cautions:
        return doubtful
    return {"found": elsewhere, "not-found": not_found, "cannot-run": cannot_run}.get(score.anywhere, not_searched)
