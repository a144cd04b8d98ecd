"""The parts of the benchmark's report: a grid whose cells lead to their claims, and the meaning of every term."""

from typing import Any

import pandas as pd

from cuewise.comparisons.reports.page import macros
from cuewise.comparisons.reports.terms import VERDICTS
from cuewise.comparisons.verdicts.rules import ERRORS, MARGIN, PREDICTION_SHARE
from cuewise.comparisons.workbench.benchmark import marks
from cuewise.generative.designs.controls import NO_LEARNER
from cuewise.generative.designs.phenomena import TITLES

TEMPLATE = (__package__, "report_parts.html.jinja")
MADE_BY_THE_RULE = "only in the choices"
TERMS = {
    "claim": "That one expectation is higher than another. A phenomenon is shown if all its claims are present.",
    "expectation": "The probability that the learner chooses an outcome. US is the outcome in conditioning, and A.X is "
    "the cues A and X together.",
    "accuracy": "The probability that it chooses what then comes, on trials with feedback.",
    "size": "The first expectation minus the second, as a mean over shuffled orders of the trials, with its standard "
    "error. It is positive if the learner goes the way that people or animals did.",
    "in predictions": "The same difference before the response rule turns predictions into choices.",
    "present": f"The size exceeds the margin of {MARGIN:g} by {ERRORS} standard errors, and that in predictions "
    f"exceeds {PREDICTION_SHARE * MARGIN:g} likewise. At a floor or ceiling, it is enough that the predictions pass "
    "the margin.",
    "opposite": "The same, the other way. A phenomenon is opposite if all its claims are.",
    "absent": "Neither: the difference is too small, or the response rule alone makes it. A phenomenon is also absent "
    "if its claims disagree.",
    "undecided": "The errors are too large to say. It counts as not shown.",
    "floor, ceiling": "Both expectations are so low, or so high, that a difference has no room to show.",
    "ran, cannot-run": "Whether the learner takes the design, and gives finite predictions.",
    "defaults": "The learner's default parameters, or those that were set for this run.",
    "anywhere": "Whether a search of its parameters found a set that shows the phenomenon, confirmed on fresh orders: "
    "found, not-found or not-searched. What was not found may still exist.",
    "together": "The most phenomena that the search found one set of parameters to show.",
    "runs, samples": "The orders over which the defaults are first judged, and the sets with which a search begins.",
    "posterior": "What the model that the learner approximates predicts by exact inference, at the defaults.",
    **VERDICTS,
    "no-model, not-drawn, no-reference": "There is no verdict: the learner approximates no model, posteriors were left "
    "out, or no sampler takes the design at a bearable cost.",
    "control": "A learner that should show the phenomenon in theory, or one that cannot. Those of the built-in designs "
    "are model-written judgements. A finding says why one fails at the learner's defaults.",
    MADE_BY_THE_RULE: "The choices pass every claim and the predictions do not, so the response rule makes the effect.",
    "training not learned": "The learner hardly predicts the outcomes of some stage by its end.",
    "cautions": "The learner's own warnings. With overshoot or unstable, its updates are too large to settle.",
    "unidentified": "The trials do not determine the posterior's prediction, which then rests on a convention.",
    "untrusted reference": "The posterior's sampler failed its checks, so the verdict is undecided.",
}


def grid(scores: pd.DataFrame, searched: bool) -> str:
    """Every learner against every phenomenon, with a key. Each cell is a link to its claims."""
    cells = _cells(scores)
    every = [cell for own in cells.values() for cell in own]
    shades = {name: colour for name, colour in marks.SHADES.items() if any(cell["shade"] == name for cell in every)}
    symbols = [each for each in marks.LETTERS.values() if any(cell["letter"] == each[0] for cell in every)]
    symbols = [marks.OPPOSITE, *([marks.TOGETHER] if searched else []), *symbols]
    return macros(*TEMPLATE).grid(cells, shades, symbols, searched, TITLES, marks)


def phenomena(described: list[dict[str, Any]], scores: pd.DataFrame, claims: pd.DataFrame) -> list[str]:
    """For each phenomenon: what was found, its claims in words, its controls, and each learner's sizes."""
    cells = _cells(scores)
    parts = []
    for number, about in enumerate(described):
        own = claims[claims["phenomenon"] == about["phenomenon"]]
        by_learner = {learner: rows.to_dict("records") for learner, rows in own.groupby("learner")}
        has_posterior = own["batch"].notna().any()
        row = cells[about["phenomenon"]]
        parts.append(macros(*TEMPLATE).phenomenon(number, about, row, by_learner, has_posterior, NO_LEARNER))
    return parts


def _cells(scores: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    """For each phenomenon, each learner's score and marks."""
    return {
        str(name): [score._asdict() | marks.marks(score)._asdict() for score in own.itertuples()]
        for name, own in scores.groupby("phenomenon", sort=False)
    }
