"""The power of a likelihood-ratio test: how often an experiment gives strong evidence for the account that is true.

Experiments are simulated, in which each person meets an order of their own and answers each test once. The evidence
is strong when the answers are 20 times likelier under the true account than under the other, at its best parameters
if it may pick them. Were the other one true, that would happen in at most 1 experiment in 20.
"""

from math import log

import numpy as np

from cuewise.comparisons import search
from cuewise.comparisons.workbench.discrimination import gaps
from cuewise.comparisons.workbench.discrimination.accounts import Pair
from cuewise.comparisons.workbench.discrimination.choices import answers, choices
from cuewise.comparisons.workbench.discrimination.confirm import Confirmed
from cuewise.comparisons.workbench.discrimination.sequences import Sequences
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array

STRONG = log(20)
WANTED = 0.8
EXPERIMENTS = 2000  # of each size
PEOPLE = np.unique(np.round(np.geomspace(1, 10_000, 65))).astype(int)  # each about 15% above the last
CERTAIN = 0.995  # the power at which a curve ends
SETS = 256  # of the rival's parameters, before they close in on its best


def fixed_curves(pair: Pair, confirmed: Confirmed, seed: int) -> dict[str, Array]:
    """By the account that people follow, the power at each of PEOPLE."""
    learner, rival = (answers(each.probability) for each in (confirmed.learner, confirmed.rival))
    return {
        pair.learner.name: curve(learner, rival[None], _is_random(pair), seed),
        pair.rival.name: curve(rival, learner[None], _is_random(pair), seed),
    }


def varied_curves(pair: Pair, sequences: Sequences, hardest: Array, seed: int) -> dict[str, Array]:
    """The same, where people follow the learner at its hardest point, or at the middle of its ranges."""
    points = {f"{pair.learner.name} at its hardest": hardest, f"{pair.learner.name} mid-range": gaps.middle(pair)[0]}
    if not pair.learner.free:
        points = {pair.learner.name: hardest}
    curves = {}
    for name, point in points.items():
        truth = choices(pair.learner, sequences, np.zeros(1, int), point[None])[0]
        best_fit = gaps.thorough_gaps(pair, sequences, point[None], gaps.UTMOST).best_fit
        curves[name] = curve(truth, _rival_sets(pair, sequences, truth, best_fit, seed), _is_random(pair), seed)
    return curves


def _rival_sets(pair: Pair, sequences: Sequences, truth: Array, best_fit: Array, seed: int) -> Array:
    """The rival's probabilities (set, run, test, answer) all over its ranges, and densely where it fits best."""
    scored = []

    def fit(points: Array) -> Array:
        scored.append(choices(pair.rival, sequences, np.zeros(len(points), int), points))
        return (truth * _log(scored[-1])).sum((1, 2, 3))[:, None]

    rng = stream(seed, "search")
    points = np.concatenate([best_fit, search.sobol_points(len(pair.rival.free), SETS, rng)])
    search.refine(fit, points, fit(points), rng)
    sets = np.concatenate(scored)
    return sets[np.isfinite(sets).all((1, 2, 3))]


def curve(truth: Array, others: Array, unknown_runs: bool, seed: int) -> Array:
    """The power at each of PEOPLE, from probabilities (run, test, answer) and the other account's (set, run, ...).

    With `unknown_runs`, what a person's run predicted is not known, and is taken to be the mean over runs. Sizes
    beyond the first that is CERTAIN get NaN.
    """
    rng = stream(seed, "responses")
    runs = max(len(truth), others.shape[1])
    expected = [each.mean(-3, keepdims=True) if unknown_runs else each for each in (truth, others)]
    evidence = np.broadcast_to(_log(expected[0]) - _log(expected[1]), (len(others), runs, *truth.shape[1:]))
    evidence = evidence.reshape(len(others), -1)

    # An experiment grows from each size to the next, which makes for a smooth curve.
    totals = np.zeros((EXPERIMENTS, len(others)))
    power = np.full(len(PEOPLE), np.nan)
    for place, more in enumerate(np.diff(PEOPLE, prepend=0)):
        by_run = rng.multinomial(more, np.full(runs, 1 / runs), EXPERIMENTS)
        counts = rng.multinomial(by_run[..., None], truth / truth.sum(-1, keepdims=True))
        totals += counts.reshape(EXPERIMENTS, -1).astype(float) @ evidence.T
        power[place] = np.mean(totals.min(1) > STRONG)
        if power[place] >= CERTAIN:
            break
    return power


def people_needed(power: Array) -> int | None:
    """The least of PEOPLE from which on the power is WANTED; None if even the most are too few."""
    too_few = np.flatnonzero(power < WANTED)
    place = too_few[-1] + 1 if len(too_few) else 0
    return int(PEOPLE[place]) if place < len(PEOPLE) else None


def _is_random(pair: Pair) -> bool:
    return any(each.learner.random and not each.is_posterior for each in (pair.learner, pair.rival))


def _log(probability: Array) -> Array:
    return np.log(np.maximum(probability, 1e-300))
