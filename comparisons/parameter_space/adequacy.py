"""`adequacy`: the ordinal adequacy test (Paskewitz & Jones, 2023, section 3.1).

An effect's score is the sum of its claims' sizes, averaged over several orders. The signs that the score can
take across parameter space give the verdict. A sign counts only if it is larger than a threshold and is found
again on fresh orders, so neither a score that fades away, nor rounding, nor the luck of ten orders can decide.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from cuewise.comparisons import ranges
from cuewise.comparisons.parameter_space import global_search
from cuewise.comparisons.parameter_space.adequacy_result import FRESH_ORDERS, VERDICTS, Adequacy
from cuewise.comparisons.progress import progress
from cuewise.comparisons.reports.result import design_inputs
from cuewise.comparisons.reserved_names import refuse_taken
from cuewise.comparisons.runs import across, run_groups
from cuewise.comparisons.verdicts.rules import ERRORS
from cuewise.generative.arguments import by_name
from cuewise.generative.designs.design import Design
from cuewise.generative.designs.effects import Effect, claim_size
from cuewise.generative.errors import InputError, argument
from cuewise.generative.parameters import Parameter, Values, own_names
from cuewise.generative.readers.load_design import DesignSource, load_design
from cuewise.generative.seeds import DEFAULT_SEED, stream
from cuewise.generative.trials import Array
from cuewise.inference import streaming
from cuewise.inference.learner import Learner
from cuewise.inference.registry import DEFAULT_LEARNER, find_learner
from cuewise.inference.tuned_forms import mistuned

MOST_CORNERS = 1024
SAMPLES = Parameter("samples", 4096, "parameter sets in the global search", "[16, 1e6]")
ORDERS = Parameter("orders", 10, "orders that a score is averaged over", "[1, 1000]")
THRESHOLD = Parameter("threshold", 1e-4, "the size below which a score counts as zero", "(0, 1)")
CANDIDATES = 32  # for each sign of each effect: this many extreme sets, and this many steady ones, are run again
CHUNK = 4096  # parameter sets whose choices are held at once
COLUMNS = ("effect", "sample", "score", "refined", "extreme", "fresh_score", "fresh_se", "confirmed", "cautions")


@dataclass
class _Scorer:
    """Scores points of the unit cube on a design's orders."""

    design: Design
    learner: Learner
    values: Values
    axes: list[Parameter]
    order: str
    seed: int
    after_each_run: Callable[[], object]

    def sets(self, points: Array) -> dict[str, Any]:
        """The parameters' values at these points, by name."""
        return {each.name: each.from_unit(points[..., column]) for column, each in enumerate(self.axes)}

    def by_effect(self, sizes: Array) -> list[Array]:
        return np.split(sizes, np.cumsum([len(each.claims) for each in self.design.effects])[:-1], -1)

    def scores(self, sizes: Array) -> Array:
        """From claims' sizes (..., claim) to scores (..., effect)."""
        return np.stack([each.sum(-1) for each in self.by_effect(sizes)], -1)

    def sizes(self, points: Array, runs: range, jitter: float = 0) -> Array:
        """Each claim's size (run, point, claim)."""
        claims = [claim for effect in self.design.effects for claim in effect.claims]
        sizes = np.empty((len(runs), len(points), len(claims)))
        for run, row in zip(runs, sizes, strict=True):
            turn = streaming.Turn(runs.index(run), len(runs))
            schedules = self.design.schedules(self.order, self.seed, run)
            contrasts = [(claim.contrast(schedules), claim.offset(schedules)) for claim in claims]
            moved = np.clip(points + jitter * stream(self.seed, "search", run).standard_normal(points.shape), 0, 1)
            for part in (slice(start, start + CHUNK) for start in range(0, len(points), CHUNK)):
                sets = {**self.values, **self.sets(moved[part])}
                found = across(self.learner, sets, schedules, self.seed, run, turn=turn)
                row[part] = np.transpose([claim_size(each, found, offset) for each, offset in contrasts])
            self.after_each_run()
        return sizes


def adequacy(
    design: DesignSource,
    learner: str | Learner = DEFAULT_LEARNER,
    *,
    parameters: Values | None = None,
    vary: ranges.Ranges | None = None,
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
        vary: Other search ranges, as {name: (low, high)}.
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
    axes = _searched_parameters(learner, parameters, vary)
    refuse_taken(learner.name, "parameter", (each.name for each in axes), COLUMNS)
    values = learner.values(parameters)
    rng = stream(seed, "search")
    runs = range(1, orders + 1)
    even = global_search.sobol_points(len(axes), samples, rng)
    corners = global_search.corners(len(axes), MOST_CORNERS, rng)

    advice = f"give fewer {argument('samples')} or {argument('orders')}"
    with progress("adequacy", orders * (global_search.ROUNDS + 1) + FRESH_ORDERS, "run", advice) as step:
        scorer = _Scorer(design, learner, values, axes, order, seed, step)
        for schedule in design.schedules(order, seed):
            for corner in corners:
                learner.check(values | scorer.sets(corner), schedule.trials)

        # Score the whole space, and then close in on each effect's extremes.
        points = np.concatenate([even, corners])
        sizes = scorer.sizes(points, runs)
        by_order = scorer.scores(sizes)
        points, scores = global_search.refine(
            lambda nearby: scorer.scores(scorer.sizes(nearby, runs)).mean(0), points, by_order.mean(0), rng
        )

        # A small, steady score may be real where a large, erratic one is not, so both kinds are run again.
        steadiness = by_order.mean(0) / (by_order.std(0) + threshold)
        picked = np.concatenate([global_search.most_extreme(each, CANDIDATES) for each in (scores, steadiness)])
        picked = np.resize(picked, max(len(picked), min(len(points), global_search.BATCH)))  # a width already compiled
        # The jitter is far too small to matter, unless a score is only amplified rounding error.
        fresh_runs = range(orders + 1, orders + FRESH_ORDERS + 1)
        fresh = scorer.scores(scorer.sizes(points[picked], fresh_runs, jitter=1e-9))
    if np.isnan(scores).all():
        raise InputError(f"{learner.name} gives no finite prediction on {design.name}, for any parameters tried")

    effects = []
    extremes = []
    for column, (effect, claims) in enumerate(zip(design.effects, scorer.by_effect(sizes.mean(0)), strict=True)):
        verdict, rows = _judge(effect, scores[picked, column], fresh[..., column], threshold)
        extremes += [row | scorer.sets(points[picked[place]]) for place, row in rows]
        effects.append(_summarise(effect, verdict, scores[:, column], claims[: len(even)], threshold))

    data = xr.Dataset(
        {"score": (("sample", "effect"), scores), "refined": ("sample", np.arange(len(points)) >= len(even))}
        | {name: ("sample", values) for name, values in scorer.sets(points).items()},
        {"effect": [each.name for each in design.effects], "sample": np.arange(1, len(points) + 1)},
    )
    fixed = {name: value for name, value in values.items() if name not in data}
    inputs = design_inputs(design) | {"learner": learner.name, "parameters": fixed, "searched": ranges.in_words(axes)}
    inputs |= {"samples": samples, "orders": orders, "threshold": threshold, "order": order}
    cautions = []
    if broken := np.isnan(scores).any(1).sum():
        cautions.append(f"{broken:,} parameter sets gave predictions that were not finite, and were left out")
    cautions += _note_cautions(extremes, scorer) + mistuned(learner)
    return Adequacy.build(inputs, seed, data, {"effects": effects, "extremes": extremes}, cautions)


def _searched_parameters(learner: Learner, parameters: Values | None, vary: ranges.Ranges | None) -> list[Parameter]:
    """Those that are neither static nor fixed, each with the range that `vary` gives it, or else its own."""
    fixed = own_names(parameters, learner.name)
    free = [each for each in learner.parameters if not each.static and each.name not in fixed]
    varied = ranges.ranged(learner.name, learner.parameters, by_name("vary", vary), parameters)
    return list({each.name: each for each in free + varied}.values())


def _summarise(effect: Effect, verdict: str, scores: Array, even_sizes: Array, threshold: float) -> dict[str, Any]:
    """An effect's row. The shares come from `even_sizes` (point, claim), as only those points fill the space evenly."""
    return {
        "effect": effect.name,
        "verdict": verdict,
        "minimum": np.nanmin(scores),
        "maximum": np.nanmax(scores),
        "share_shown": np.mean(even_sizes.sum(1) > threshold),
        "share_opposite": np.mean(even_sizes.sum(1) < -threshold),
        "share_every_claim": np.mean((even_sizes > threshold).all(1)),
    }


def _note_cautions(extremes: list[dict[str, Any]], scorer: _Scorer) -> list[str]:
    """Note on each extreme the warnings that the learner raises there, on the first order; and return them."""
    learner = scorer.learner
    schedules = scorer.design.schedules(scorer.order, scorer.seed)
    found = []
    for row in extremes:
        values = dict(scorer.values) | {each.name: row[each.name] for each in scorer.axes}
        try:
            raised = learner.cautions and streaming.raised(
                learner, run_groups(learner, values, [schedules], scorer.seed)
            )
        except InputError:  # it blew up, which is counted already
            raised = {}
        row["cautions"] = "; ".join(raised)
        found += [f"at the extremes marked {name!r}, {learner.cautions[name]}" for name in raised]
    return found


def _judge(effect: Effect, score: Array, fresh: Array, threshold: float) -> tuple[str, list[tuple[Any, dict]]]:
    """The verdict, from candidates' scores and their scores on fresh orders (order, candidate).

    Also the candidates to report: each extreme and, where that is not confirmed but another is, that one too.
    """
    mean = fresh.mean(0)
    error = fresh.std(0, ddof=1) / np.sqrt(len(fresh))
    confirmed = {}
    rows = []
    for sign, extreme, witness in ((-1, "minimum", "opposite"), (1, "maximum", "shown")):
        holds = sign * mean - ERRORS * error > threshold
        confirmed[sign] = bool(holds.any())
        places = {extreme: np.nanargmax(sign * score)}
        if holds.any() and not holds[places[extreme]]:
            places[witness] = np.argmax(np.where(holds, sign * mean, -np.inf))
        for kind, at in places.items():
            found = {"score": score[at], "fresh_score": mean[at], "fresh_se": error[at], "confirmed": holds[at]}
            rows.append((at, {"effect": effect.name, "extreme": kind} | found))
    verdict, _ = VERDICTS[confirmed[1], confirmed[-1]]
    return verdict, rows
