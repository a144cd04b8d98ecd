"""One learner's rows of the scoreboard."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cuewise.comparisons.choices.of_learner import NOT_FINITE, refuse_trials
from cuewise.comparisons.notices import Notice, as_note
from cuewise.comparisons.space import ParameterSpace
from cuewise.comparisons.verdicts import rules
from cuewise.comparisons.verdicts.claim_sizes import Measured
from cuewise.comparisons.verdicts.judgement import Judgement, more_runs
from cuewise.comparisons.verdicts.rules import CANNOT_RUN
from cuewise.comparisons.workbench.benchmark import parameter_search
from cuewise.comparisons.workbench.benchmark.benchmark_result import FOUND, NO_MODEL, NO_REFERENCE, NOT_DRAWN, NOT_FOUND
from cuewise.comparisons.workbench.benchmark.cell import Cell, at_defaults
from cuewise.comparisons.workbench.benchmark.parameter_search import ParameterSet
from cuewise.comparisons.workbench.benchmark.report_parts import MADE_BY_THE_RULE
from cuewise.generative.errors import InputError
from cuewise.generative.trials import Array

UNTRUSTED = "untrusted reference"


class Scored(NamedTuple):
    """What a learner did on one phenomenon."""

    measured: Measured | str  # at its defaults; or why it cannot be run there
    bounds: Array | None = None  # the `lower_bounds` of the search's first points, if there was a search
    elsewhere: ParameterSet | None = None  # other parameters that show it, where the defaults do not

    @property
    def presence(self) -> str:
        return CANNOT_RUN if isinstance(self.measured, str) else rules.together(self.measured.presences())


def score(cell: Cell) -> Scored:
    """Judge the learner at its defaults, and then search its ranges."""
    claims = cell.claims()
    try:
        refuse_trials(cell.space.learner, cell.space.defaults, claims.runs, range(1, cell.effort.budget.first + 1))
    except InputError as refusal:
        return Scored(str(refusal))
    scored = Scored(at_defaults(cell, claims) or NOT_FINITE)
    if not cell.effort.samples or not cell.space.free:
        return scored
    bounds = parameter_search.lower_bounds(cell, parameter_search.first_points(cell))
    elsewhere = None if scored.presence == "present" else parameter_search.search_one(cell, bounds)
    return Scored(scored.measured, bounds, elsewhere)


def row_and_claims(
    cell: Cell, scored: Scored, others: list[ParameterSet], posterior: Measured | str | None
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """A cell's row of `scores.csv`, and its rows of `claims.csv`.

    Args:
        cell: The learner and the phenomenon.
        scored: What `score` gave.
        others: Further sets of parameters that were tried on it.
        posterior: What `in_posterior` gave, if it was asked.
    """
    place = {"learner": cell.space.name, "phenomenon": cell.design.name}
    row = place | {"defaults": scored.presence, "size": np.nan, "posterior": "", "posterior_size": np.nan}
    row |= _anywhere(cell, scored, parameter_search.best([each for each in (scored.elsewhere, *others) if each]))
    has_model = cell.space.learner.model is not None
    if isinstance(scored.measured, str):
        return row | {"verdict": CANNOT_RUN if has_model else NO_MODEL, "note": scored.measured}, []

    judgement = Judgement(cell.design, scored.measured, posterior if isinstance(posterior, Measured) else None)
    claims = list(judgement.claims())
    row["size"] = min(claim.learner.size for claim in claims)
    notes = [as_note(judgement.notices())]
    in_choices = rules.together(rules.presence(size._replace(prediction=None)) for size in scored.measured.sizes)
    if scored.presence == "absent" and in_choices == "present":
        notes.insert(0, MADE_BY_THE_RULE)
    if isinstance(posterior, Measured):
        row["posterior"] = rules.together(claim.posterior.presence for claim in claims)
        row["posterior_size"] = min(claim.posterior.size for claim in claims)
        row["verdict"] = claims[0].effect_verdict
        notes = notes if posterior.trusted else [UNTRUSTED, *notes]
    elif posterior:
        row["verdict"] = NO_REFERENCE
        notes.append(posterior)
    else:
        row["verdict"] = NOT_DRAWN if has_model else NO_MODEL
    return row | {"note": "; ".join(filter(None, notes))}, [place | claim for claim in judgement.rows()]


def _anywhere(cell: Cell, scored: Scored, showing: ParameterSet | None) -> dict[str, Any]:
    row = {"anywhere": NOT_FOUND, "found_at": "", "found_size": np.nan, "found_cautions": ""}
    if scored.presence == "present":
        return row | {"anywhere": FOUND, "found_at": "defaults"}
    if showing:
        where = {"found_at": _in_words(cell.space, showing), "found_size": showing.size}
        return where | {"anywhere": FOUND, "found_cautions": "; ".join(showing.cautions)}
    if scored.presence == CANNOT_RUN and scored.bounds is None:
        return row | {"anywhere": CANNOT_RUN}
    return row if cell.effort.samples else row | {"anywhere": "not-searched"}


def most_together(
    space: ParameterSpace, at_defaults: set[str], joint: list[dict[str, ParameterSet]]
) -> tuple[set[str], dict[str, str]]:
    """The phenomena that the best set shows, and that set. A tie goes to the defaults, and then to fewer cautions.

    Args:
        space: The learner's.
        at_defaults: The phenomena that its defaults show.
        joint: The sets that were tried on all phenomena, each by phenomenon.
    """

    def raised(showing: dict[str, ParameterSet]) -> Counter:
        return Counter(caution for each in showing.values() for caution in each.cautions)

    sets = [{name: each for name, each in tried.items() if each.shows} for tried in joint]
    best = max(sets, key=lambda showing: (len(showing), -raised(showing).total()), default={})
    if len(best) <= len(at_defaults):
        return at_defaults, {"parameters": "defaults", "cautions": ""}
    cautions = "; ".join(f"{caution} on {count}" for caution, count in raised(best).items())
    return set(best), {"parameters": _in_words(space, next(iter(best.values()))), "cautions": cautions}


def _in_words(space: ParameterSpace, tried: ParameterSet) -> str:
    """The searched parameters, as `simulate` takes them."""
    return " ".join(f"{name}={value:.9g}" for name, value in space.free_at(tried.point).items())


def notices(rows: list[dict[str, Any]], together: dict[str, dict[str, Any]]) -> Iterator[Notice]:
    """What a reader of the totals should know. `together` has each learner's best set."""
    if undecided := Counter(row["learner"] for row in rows if row["defaults"] == "undecided"):
        counts = ", ".join(f"{count} of {learner}'s" for learner, count in undecided.items())
        advice = more_runs(min(together[learner]["runs"] for learner in undecided)).rstrip(".")
        yield Notice(f"some phenomena are undecided at the defaults, and count as not shown ({counts}). {advice}")
    flagged = Counter((row["learner"], row["found_cautions"]) for row in rows if row["found_cautions"])
    for (learner, raised), count in flagged.items():
        yield Notice(
            f"{learner} was found to show {count} of its phenomena only where it raises the warning “{raised}”"
        )
    for learner, best in together.items():
        if best["cautions"]:
            yield Notice(f"the set at which {learner} shows the most together raises warnings: {best['cautions']}")
    for learner, count in Counter(row["learner"] for row in rows if UNTRUSTED in row["note"]).items():
        yield Notice(f"the reference of {learner} is untrusted on {count} phenomena, whose verdicts are undecided")
