"""Searching a learner's ranges for parameters that show one phenomenon, or as many as possible at once.

A search is guided by a few orders, which flatter whatever it picks. So a set counts only if every claim then passes
the margin on fresh orders, by the rule that `compare` uses. What is not found may still exist.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cuewise.comparisons.benchmark.pairing import Entrant, Pairing, cells
from cuewise.comparisons.parameter_space.global_search import sobol_points
from cuewise.comparisons.verdicts import rules
from cuewise.comparisons.verdicts.claim_sizes import Measures, mean_sizes
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array, take

GUIDING = range(1, 5)  # the runs by which sets are picked
FRESH = range(5, 45)  # the runs on which they are first confirmed
MOST_FRESH = 640  # runs, for a set that those leave undecided
STEPS = (0.2, 0.1, 0.05)  # of the rounds that close in, as shares of each range
CENTRES = 4  # the best points, around which a round looks
CHUNK = 256  # sets whose choices are held at once
CHUNK_CELLS = 4_000_000  # fewer, for a long design
AMPLE = 0.1  # a difference in predictions beyond which no set is better, lest the search chase those that diverge
JITTER = 1e-9  # far too small to matter, unless a size is only amplified rounding error

type Score = Callable[[Array], Array]
"""From points (point, axis) to their scores (point, ...)."""


class Witness(NamedTuple):
    """A set of parameters, as it did on fresh orders."""

    point: Array
    shows: bool
    size: float  # of its weakest claim
    cautions: tuple[str, ...]


def first_points(entrant: Entrant, seed: int) -> Array:
    """Points that fill the ranges evenly. They are the same for every phenomenon."""
    return sobol_points(len(entrant.axes), entrant.samples, stream(seed, "search"))


def promise(pairing: Pairing, points: Array) -> Array:
    """What each point's weakest claim can be expected to clear on fresh orders: a graded form of `rules.presence`."""
    claims = pairing.claims(GUIDING)
    chunk = int(np.clip(CHUNK_CELLS // cells(pairing.design), 1, CHUNK))
    found = []
    for start in range(0, len(points), chunk):
        sets = pairing.entrant.at(points[start : start + chunk, None])
        with np.errstate(invalid="ignore", over="ignore"):
            measures = pairing.measure(sets, claims, GUIDING).measures
            choices, predictions = _expected_low(measures.size), _expected_low(measures.prediction)
            in_both = np.minimum(choices, predictions / rules.PREDICTION_SHARE)
            at_limit = np.maximum(in_both, np.minimum(predictions, AMPLE))
            found.append(np.where(measures.limit == "none", in_both, at_limit).min(-1))
    return np.nan_to_num(np.concatenate(found), nan=-np.inf)


def _expected_low(sizes: Array) -> Array:
    """The mean of sizes (..., run), less four of the errors that it will have on the most fresh orders."""
    return sizes.mean(-1) - rules.ERRORS * sizes.std(-1, ddof=1) / np.sqrt(MOST_FRESH)


def confirm(pairing: Pairing, points: Array) -> list[Witness]:
    """Try each point on fresh orders, and on more of them while it may yet show every claim."""
    entrant = pairing.entrant
    rng = stream(pairing.seed, "search", 1)
    parts: list[list[Measures]] = [[] for _ in points]
    cautions: list[dict[str, None]] = [{} for _ in points]
    witnesses = {}
    pending = list(range(len(points)))
    runs = FRESH
    while pending and runs:
        claims = pairing.claims(runs)
        jittered = points[pending, None] + JITTER * rng.standard_normal((len(runs), points.shape[1]))
        undecided = []
        with np.errstate(invalid="ignore", over="ignore"):
            measured = pairing.measure(entrant.at(np.clip(jittered, 0, 1)), claims, runs)
            for row, number in enumerate(pending):
                parts[number].append(take(measured.measures, row))
                cautions[number] |= dict.fromkeys(name for name, raised in measured.raised.items() if raised[row])
                sizes = mean_sizes(Measures.join(parts[number]))
                states = set(map(rules.presence, sizes))
                shows = states == {"present"} and not pairing.refusal(entrant.at(points[number]), claims)
                weakest = min(size.mean for size in sizes)
                witnesses[number] = Witness(points[number], shows, weakest, tuple(cautions[number]))
                if "undecided" in states and states <= {"present", "undecided"}:
                    undecided.append(number)
        pending = undecided
        runs = pairing.further_runs(range(FRESH.start, runs.stop), MOST_FRESH)
    return list(witnesses.values())


def best(witnesses: list[Witness]) -> Witness | None:
    """Of those that show the phenomenon, the strongest; but one that raises no caution comes first."""
    return max(
        (each for each in witnesses if each.shows), key=lambda each: (not each.cautions, each.size), default=None
    )


def search_one(pairing: Pairing, points: Array, scores: Array) -> Witness | None:
    """A set that shows this phenomenon, if one is found. `scores` are the `promise` of the first `points`."""
    score = partial(promise, pairing)
    return best(confirm(pairing, _close_in(pairing.entrant, score, lambda each: each, points, scores, pairing.seed)))


def search_all(
    pairings: list[Pairing], points: Array, scores: Array, run: Callable[[list[partial]], list[Any]]
) -> list[tuple[Witness, ...]]:
    """The sets that promise to show the most, each with a witness for every phenomenon.

    `scores` (point, phenomenon) are the `promise` of the first `points`, and `run` does a list of tasks.
    """

    def score(nearby: Array) -> Array:
        return np.transpose(run([partial(promise, each, nearby) for each in pairings]))

    def count(promises: Array) -> Array:
        """Ties go to the set that is nearest to showing more."""
        nearness = np.clip(promises / rules.MARGIN, 0, 1).mean(1)
        return (promises > rules.MARGIN).sum(1) + nearness

    picked = _close_in(pairings[0].entrant, score, count, points, scores, pairings[0].seed)
    return list(zip(*run([partial(confirm, each, picked) for each in pairings]), strict=True))


def _close_in(
    entrant: Entrant, score: Score, merit: Callable[[Array], Array], points: Array, scores: Array, seed: int
) -> Array:
    """The points of greatest merit, after rounds of ever closer ones around the best so far."""
    rng = stream(seed, "search", 2)

    def leaders(count: int) -> Array:
        return points[np.argsort(-merit(scores), kind="stable")[:count]]

    for step in STEPS:
        centres = np.resize(leaders(CENTRES), (max(CENTRES, entrant.samples // 8), points.shape[1]))
        nearby = np.clip(centres + step * rng.standard_normal(centres.shape), 0, 1)
        points = np.concatenate([points, nearby])
        scores = np.concatenate([scores, score(nearby)])
    return leaders(int(np.clip(entrant.samples // 64, 1, 8)))
