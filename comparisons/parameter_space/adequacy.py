"""`adequacy`: the ordinal adequacy test (Paskewitz & Jones, 2023, section 3.1).

An effect's score is the sum of its claims' sizes, averaged over several orders. The signs that the score can
take across parameter space give the verdict. A sign counts only if it is larger than a threshold and is found
again on fresh orders, so neither a score that fades away, nor rounding, nor the luck of ten orders can decide.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from cuewise.comparisons import search
from cuewise.comparisons.choices.of_learner import about_learner, choices_at_points, learner_choices
from cuewise.comparisons.choices.runs import Runs
from cuewise.comparisons.notices import Notice, about_fast_paths
from cuewise.comparisons.parameter_space.adequacy_result import VERDICTS, Adequacy
from cuewise.comparisons.progress import progress
from cuewise.comparisons.reports.result import design_inputs
from cuewise.comparisons.result_checks import refuse_taken
from cuewise.comparisons.space import ParameterSpace, Ranges
from cuewise.comparisons.verdicts.claim_sizes import Claims, claims_of_effects, standard_error
from cuewise.comparisons.verdicts.rules import ERRORS
from cuewise.generative.errors import InputError, argument
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.provenance import records_call
from cuewise.generative.readers.load_design import DesignSource, load_design
from cuewise.generative.seeds import DEFAULT_SEED, stream
from cuewise.generative.trials import Array
from cuewise.inference.learner import Learner
from cuewise.inference.registry import DEFAULT_LEARNER, find_learner

MOST_CORNERS = 1024
SAMPLES = Parameter("samples", 4096, "parameter sets in the global search", "[16, 1e6]")
ORDERS = Parameter("orders", 10, "orders that a score is averaged over", "[1, 1000]")
THRESHOLD = Parameter("threshold", 1e-4, "the size below which a score counts as zero", "(0, 1)")
CANDIDATES = 32  # for each sign of each effect: this many extreme sets, and this many steady ones, are run again
COLUMNS = ("effect", "sample", "score", "refined", "extreme", "fresh_score", "fresh_se", "confirmed", "cautions")


@records_call
def adequacy(
    design: DesignSource,
    learner: str | Learner = DEFAULT_LEARNER,
    *,
    parameters: Values | None = None,
    vary: Ranges | None = None,
    samples: int = 4096,
    orders: int = 10,
    threshold: float = 1e-4,
    order: str = "shuffled",
    seed: int = DEFAULT_SEED,
) -> Adequacy:
    """Search a learner's parameters for the least and greatest score of each effect of a design.

    Args:
        design: The name of a built-in design, a `.toml` file, or a `Design`. It must have effects.
        learner: A built-in name, "FILE.py:NAME" or a `Learner`.
        parameters: Values to fix, by name. Every other parameter that has a search range is searched.
        vary: Other search ranges, as {name: (low, high)} or {name: (low, high, "linear" or "log")}.
        samples: How many parameter sets fill the space evenly, before the extremes are refined.
        orders: How many orders of trials each score is averaged over.
        threshold: The size below which a score counts as zero.
        order: "shuffled" within each repetition of a stage, or "listed" as written.
        seed: Fixes the orders and the search.

    Returns:
        Each effect's verdict, with the parameters behind its extremes and every score that was found.

    Raises:
        InputError: If the design has no effects, an option is not valid, or the learner gives no finite prediction.
    """
    design = load_design(design)
    learner = find_learner(learner)
    samples = int(SAMPLES.read(samples))
    orders = int(ORDERS.read(orders))
    threshold = float(THRESHOLD.read(threshold))
    if not design.effects:
        raise InputError(f"{design.name} has no effects to test; add a claim to its test stage, such as 'A.C: I > II'")
    space = ParameterSpace.of(learner, parameters, vary)
    refuse_taken(learner.name, "parameter", space.names, COLUMNS)
    claims = Claims(Runs(design, order, seed))
    effects = claims_of_effects(design)
    guiding = range(1, orders + 1)
    fresh = range(orders + 1, orders + search.FRESH_ORDERS + 1)
    rng = stream(seed, "search")
    even = search.sobol_points(len(space.free), samples, rng)
    corners = search.corners(len(space.free), MOST_CORNERS, rng)
    for schedule in claims.runs[1]:
        for corner in corners:
            learner.check(space.at(corner), schedule.trials)

    def sizes_at(points: Array, runs: range) -> Array:
        """Each claim's size (point, claim, run)."""
        parts = []
        for choices in choices_at_points(space, points, claims.runs, runs, names=("probability",)):
            parts.append(claims.sizes(choices, runs))
            step(len(parts[-1]) * len(runs))
        return np.concatenate(parts)

    def scored(sizes: Array) -> Array:
        """Each effect's score (point, effect, run)."""
        return np.stack([sizes[:, span].sum(1) for span in effects.values()], 1)

    batch = search.BATCH * len(effects)
    work = (len(even) + len(corners) + search.ROUNDS * batch) * orders + batch * len(fresh)
    with progress("adequacy", work, "run", f"give fewer {argument('samples')} or {argument('orders')}") as step:
        # Score the whole space, and then close in on each effect's extremes.
        points = np.concatenate([even, corners])
        sizes = sizes_at(points, guiding)
        by_order = scored(sizes)
        points, scores = search.refine(
            lambda nearby: scored(sizes_at(nearby, guiding)).mean(-1), points, by_order.mean(-1), rng, batch=batch
        )

        # A small, steady score may be real where a large, erratic one is not, so both kinds are run again.
        steadiness = by_order.mean(-1) / (by_order.std(-1) + threshold)
        picked = np.concatenate([search.most_extreme(each, CANDIDATES) for each in (scores, steadiness)])
        picked = np.resize(picked, max(len(picked), min(len(points), search.BATCH)))  # a width already compiled
        noise = np.stack([stream(seed, "search", run).standard_normal(points[picked].shape) for run in fresh], 1)
        fresh_scores = scored(sizes_at(np.clip(points[picked, None] + search.JITTER * noise, 0, 1), fresh))
    if np.isnan(scores).all():
        raise InputError(f"{learner.name} gives no finite prediction on {design.name}, for any parameters tried")

    summaries = []
    extremes = []
    raised = set()
    for column, (effect, span) in enumerate(effects.items()):
        verdict, rows = _judge(effect, scores[picked, column], fresh_scores[:, column], threshold)
        summaries.append(_summarise(effect, verdict, scores[:, column], sizes[: len(even), span].mean(-1), threshold))
        for place, row in rows:
            point = points[picked[place]]
            cautions = _cautions(space, point, claims.runs)
            raised.update(cautions)
            extremes.append(row | space.free_at(point) | {"cautions": "; ".join(cautions)})

    data = xr.Dataset(
        {"score": (("sample", "effect"), scores), "refined": ("sample", np.arange(len(points)) >= len(even))}
        | {name: ("sample", values) for name, values in space.free_at(points).items()},
        {"effect": list(effects), "sample": np.arange(1, len(points) + 1)},
    )
    inputs = design_inputs(design) | {"learner": learner.name, "parameters": space.fixed, "searched": space.spans}
    inputs |= {"samples": samples, "orders": orders, "threshold": threshold, "order": order}
    results = {"effects": summaries, "extremes": extremes}
    return Adequacy.build(inputs, seed, data, results, _notices(learner, scores, raised), learners=[learner])


def _cautions(space: ParameterSpace, point: Array, runs: Runs) -> list[str]:
    """The names of the warnings that the learner raises at this point, on the first order."""
    learner = space.learner
    if not learner.cautions:
        return []
    choices = learner_choices(learner, space.at(point), runs, range(1, 2))
    return [notice.code for notice in about_learner(learner, choices) if notice.code in learner.cautions]


def _notices(learner: Learner, scores: Array, raised: set[str]) -> Iterator[Notice]:
    if broken := np.isnan(scores).any(1).sum():
        yield Notice(f"{broken:,} parameter sets gave predictions that were not finite, and were left out")
    for name, text in learner.cautions.items():
        if name in raised:
            yield Notice(text, name, f"at the extremes marked {name!r}")
    yield from about_fast_paths(learner)


def _summarise(effect: str, verdict: str, scores: Array, even_sizes: Array, threshold: float) -> dict[str, Any]:
    """An effect's row. The shares come from `even_sizes` (point, claim), as only those points fill the space evenly."""
    return {
        "effect": effect,
        "verdict": verdict,
        "minimum": np.nanmin(scores),
        "maximum": np.nanmax(scores),
        "share_shown": np.mean(even_sizes.sum(1) > threshold),
        "share_opposite": np.mean(even_sizes.sum(1) < -threshold),
        "share_every_claim": np.mean((even_sizes > threshold).all(1)),
    }


def _judge(effect: str, score: Array, fresh: Array, threshold: float) -> tuple[str, list[tuple[Any, dict]]]:
    """The verdict, from candidates' scores and their scores on fresh orders (candidate, order).

    Also the candidates to report: each extreme and, where that is not confirmed but another is, that one too.
    """
    mean = fresh.mean(-1)
    error = standard_error(fresh)
    confirmed = {}
    rows = []
    for sign, extreme, otherwise in ((-1, "minimum", "opposite"), (1, "maximum", "shown")):
        holds = sign * mean - ERRORS * error > threshold
        confirmed[sign] = bool(holds.any())
        places = {extreme: np.nanargmax(sign * score)}
        if holds.any() and not holds[places[extreme]]:
            places[otherwise] = np.argmax(np.where(holds, sign * mean, -np.inf))
        for kind, at in places.items():
            found = {"score": score[at], "fresh_score": mean[at], "fresh_se": error[at], "confirmed": holds[at]}
            rows.append((at, {"effect": effect, "extreme": kind} | found))
    verdict, _ = VERDICTS[confirmed[1], confirmed[-1]]
    return verdict, rows
