"""Searching a learner's ranges for parameters that show one phenomenon, or as many as possible at once.

A search is guided by a few orders, which flatter whatever it picks. So a set counts only if every claim then passes
the margin on fresh orders, by the rule that `compare` uses. What is not found may still exist.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cuewise.comparisons import search
from cuewise.comparisons.choices.of_learner import choices_at_points, refuse_trials
from cuewise.comparisons.verdicts import rules
from cuewise.comparisons.verdicts.claim_sizes import Claims, Measured, Measures, standard_error
from cuewise.comparisons.verdicts.run_budget import GROWTH
from cuewise.comparisons.workbench.benchmark.cell import Cell
from cuewise.generative.errors import InputError
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array, take
from cuewise.inference.validation import RAISED

GUIDING = range(1, 5)  # the runs by which sets are picked
MOST_FRESH = 640  # runs, for a set that the first fresh ones leave undecided
ROUNDS = 3  # that close in
CENTRES = 4  # the best points, around which a round looks
AMPLE = 0.1  # a difference in predictions beyond which no set is better, lest the search chase those that diverge


class ParameterSet(NamedTuple):
    """A set of parameters, as it did on fresh orders."""

    point: Array
    shows: bool
    size: float  # of its weakest claim
    cautions: tuple[str, ...]


def first_points(cell: Cell) -> Array:
    """Points that fill the ranges evenly. They are the same for every phenomenon."""
    return search.sobol_points(len(cell.space.free), cell.effort.samples, stream(cell.seed, "search"))


def lower_bounds(cell: Cell, points: Array) -> Array:
    """What each point's weakest claim can be expected to clear on fresh orders: a graded form of `rules.presence`."""

    def expected_low(sizes: Array) -> Array:
        return sizes.mean(-1) - rules.ERRORS * standard_error(sizes) * np.sqrt(len(GUIDING) / MOST_FRESH)

    measures, _ = _measure(cell, points, cell.claims(), GUIDING)
    with np.errstate(invalid="ignore", over="ignore"):
        predictions = expected_low(measures.prediction)
        in_both = np.minimum(expected_low(measures.size), predictions / rules.PREDICTION_SHARE)
        at_limit = np.maximum(in_both, np.minimum(predictions, AMPLE))
        return np.nan_to_num(np.where(measures.limit == "none", in_both, at_limit).min(-1), nan=-np.inf)


def confirm(cell: Cell, points: Array) -> list[ParameterSet]:
    """Try each point on fresh orders, and on more of them while it may yet show every claim."""
    claims = cell.claims()
    rng = stream(cell.seed, "search", 1)
    parts: list[list[Measures]] = [[] for _ in points]
    cautions: list[dict[str, None]] = [{} for _ in points]
    tried = {}
    pending = list(range(len(points)))
    fresh = range(GUIDING.stop, GUIDING.stop + cell.most_runs(search.FRESH_ORDERS, MOST_FRESH))
    runs = fresh[: search.FRESH_ORDERS]
    while pending and runs:
        jittered = points[pending, None] + search.JITTER * rng.standard_normal((len(runs), points.shape[1]))
        measures, raised = _measure(cell, np.clip(jittered, 0, 1), claims, runs)
        undecided = []
        for row, number in enumerate(pending):
            parts[number].append(take(measures, row))
            cautions[number] |= dict.fromkeys(raised[row])
            measured = Measured(Measures.join(parts[number]))
            with np.errstate(invalid="ignore", over="ignore"):
                presences = set(measured.presences())
            shows = presences == {"present"} and _is_accepted(cell, points[number], claims, runs)
            weakest = min(size.mean for size in measured.sizes)
            tried[number] = ParameterSet(points[number], shows, weakest, tuple(cautions[number]))
            if "undecided" in presences and presences <= {"present", "undecided"}:
                undecided.append(number)
        pending = undecided
        done = runs.stop - fresh.start
        runs = fresh[done : GROWTH * done]
    return list(tried.values())


def _measure(cell: Cell, points: Array, claims: Claims, runs: range) -> tuple[Measures, list[list[str]]]:
    """The measures (point, claim, run); and for each point, the learner's cautions that it raised."""
    measures = []
    raised = []
    for choices in choices_at_points(cell.space, points, claims.runs, runs, "padded"):
        with np.errstate(invalid="ignore", over="ignore"):
            measures.append(claims.measure(choices, runs))
        for row in range(len(measures[-1].size)):
            names = cell.space.learner.cautions
            raised.append([name for name in names if any(outputs[RAISED][name][row].any() for outputs in choices)])
    return Measures.join(measures, 0), raised


def _is_accepted(cell: Cell, point: Array, claims: Claims, runs: range) -> bool:
    try:
        refuse_trials(cell.space.learner, cell.space.at(point), claims.runs, runs)
    except InputError:
        return False
    return True


def best(sets: list[ParameterSet]) -> ParameterSet | None:
    """Of those that show the phenomenon, the strongest; but one that raises no caution comes first."""
    return max((each for each in sets if each.shows), key=lambda each: (not each.cautions, each.size), default=None)


def search_one(cell: Cell, bounds: Array) -> ParameterSet | None:
    """A set that shows this phenomenon, if one is found. `bounds` are the `lower_bounds` of the first points."""
    return best(confirm(cell, _best_points(cell, partial(lower_bounds, cell), bounds)))


def search_all(
    cells: list[Cell], bounds: Array, run: Callable[[list[partial]], list[Any]]
) -> list[tuple[ParameterSet, ...]]:
    """The sets that promise to show the most, each as it did on every phenomenon.

    Args:
        cells: One learner's.
        bounds: The `lower_bounds` (phenomenon, point) of the first points.
        run: Does a list of tasks.
    """

    def count(bounds: Array) -> Array:
        """Ties go to the set that is nearest to showing more."""
        return (bounds > rules.MARGIN).sum(0) + np.clip(bounds / rules.MARGIN, 0, 1).mean(0)

    def score(points: Array) -> Array:
        return count(np.array(run([partial(lower_bounds, cell, points) for cell in cells])))

    picked = _best_points(cells[0], score, count(bounds))
    return list(zip(*run([partial(confirm, cell, picked) for cell in cells]), strict=True))


def _best_points(cell: Cell, score: Callable[[Array], Array], first_scores: Array) -> Array:
    def leaders(scores: Array, count: int = CENTRES) -> Array:
        return np.argsort(-scores, kind="stable")[:count]

    samples = cell.effort.samples
    rng = stream(cell.seed, "search", 2)
    points, scores = search.refine(
        score, first_points(cell), first_scores, rng, leaders, ROUNDS, max(CENTRES, samples // 8)
    )
    return points[leaders(scores, int(np.clip(samples // 64, 1, 8)))]
