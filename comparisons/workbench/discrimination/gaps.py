"""The measure of a design: the gap between two accounts. Where they vary, it is a maximin criterion.

Each account's choice probabilities on the tests are averaged over orders, and the gap is their largest difference. If
the accounts vary, the rival takes the parameters that make that least, and so does the learner: its hardest point.
"""

from typing import NamedTuple

import numpy as np

from cuewise.comparisons.search import corners, sobol_points
from cuewise.comparisons.verdicts.claim_sizes import standard_error
from cuewise.comparisons.workbench.discrimination.accounts import Account, Pair
from cuewise.comparisons.workbench.discrimination.choices import choices
from cuewise.comparisons.workbench.discrimination.closest import closest, largest
from cuewise.comparisons.workbench.discrimination.sequences import Sequences
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array

INNER_POINTS = 16  # of the learner, besides the middle and the corners of its ranges
MOST_CORNERS = 64
HARDEST = 3  # points at which the rival tries again, with more effort


class RivalEffort(NamedTuple):
    """How hard the rival tries to match the learner."""

    screened: int  # points, the best of which are the starts
    starts: int
    rounds: int


ROUGH = RivalEffort(8, 1, 4)
THOROUGH = RivalEffort(128, 4, 10)  # for the finalists
UTMOST = RivalEffort(4096, 32, 20)  # for what is reported, since a best fit that is missed overstates the gap


class Gaps(NamedTuple):
    """For each design, or each design and point."""

    gap: Array  # −∞ where an account blew up, or raised a caution that it heeds
    error: Array  # its standard error over orders
    test: Array  # the number of the test that has it
    point: Array  # (..., parameter) the learner's point in its ranges
    best_fit: Array  # (..., parameter) the rival's point that comes closest


def middle(pair: Pair) -> Array:
    """The one point (1, parameter) in the middle of the learner's ranges."""
    return np.full((1, len(pair.learner.free)), 0.5)


def spanning_points(pair: Pair, seed: int) -> Array:
    """Points (point, parameter) that span the learner's ranges: the middle, the corners, and some between."""
    count = len(pair.learner.free)
    if not count:
        return middle(pair)
    rng = stream(seed, "search")
    outer = corners(count, MOST_CORNERS, rng)
    return np.concatenate([middle(pair), outer, sobol_points(count, INNER_POINTS, rng)])


def rough_gaps(pair: Pair, sequences: Sequences, points: Array, warm_starts: Array | None = None) -> Gaps:
    """Each design's gap at the hardest of the learner's `points` (point, parameter).

    The rival tries its `warm_starts` (point, parameter) too, which have served it before.
    """
    return _at_hardest(_by_point(pair, sequences, points[None], warm_starts, ROUGH))


def thorough_gaps(pair: Pair, sequences: Sequences, points: Array, effort: RivalEffort, warm_starts: Array) -> Gaps:
    """The same, where the rival makes this `effort` at the points that look hardest."""
    hardest = points[None]
    if pair.rival.free and len(points) > HARDEST:
        rough = _by_point(pair, sequences, points[None], warm_starts, ROUGH)
        hardest = points[np.argsort(rough.gap, 1, kind="stable")[:, :HARDEST]]
    return _at_hardest(_by_point(pair, sequences, hardest, warm_starts, effort))


def _at_hardest(gaps: Gaps) -> Gaps:
    return Gaps(*(part[np.arange(len(part)), gaps.gap.argmin(1)] for part in gaps))


def _by_point(pair: Pair, sequences: Sequences, points: Array, warm_starts: Array | None, effort: RivalEffort) -> Gaps:
    """Gaps (design, point), for `points` (design or 1, point, parameter)."""
    shape = (len(sequences.test), points.shape[1])
    design = np.arange(shape[0]).repeat(shape[1])
    point = np.broadcast_to(points, (*shape, points.shape[2])).reshape(len(design), -1)
    of_learner = choices(pair.learner, sequences, design, point)
    best_fit = pair.rival.nearest(pair.learner.at(point), len(design))
    if pair.rival.free:
        starts = _starting_points(best_fit, warm_starts, effort)
        best_fit = closest_to(pair.rival, sequences, design, of_learner.probability.mean(1), starts, effort)
    of_rival = choices(pair.rival, sequences, design, best_fit)
    by_run = of_learner.probability - of_rival.probability
    is_quiet = ~of_learner.warned & ~of_rival.warned

    _, runs, _, answers = by_run.shape
    by_run = by_run.reshape(len(design), runs, -1)
    mean = by_run.mean(1)
    widest = abs(mean).argmax(1)
    gap = np.where(np.isfinite(mean).all(1) & is_quiet, largest(mean), -np.inf)
    error = np.nan_to_num(standard_error(by_run[np.arange(len(design)), :, widest]))
    flat = Gaps(gap, error, widest // answers, point, best_fit)
    return Gaps(*(part.reshape(*shape, *part.shape[1:]) for part in flat))


def _starting_points(copied: Array, warm_starts: Array | None, effort: RivalEffort) -> Array:
    """The rival's (case, point, parameter): those `copied` from the learner, and then some that all cases share."""
    shared = sobol_points(copied.shape[1], effort.screened, np.random.default_rng(0))
    shared = shared if warm_starts is None else np.concatenate([shared, warm_starts])
    return np.concatenate([copied[:, None], np.tile(shared, (len(copied), 1, 1))], 1)


def closest_to(
    rival: Account, sequences: Sequences, design: Array, target: Array, starts: Array, effort: RivalEffort
) -> Array:
    """The rival's points (case, parameter) that come closest to the `target` choices (case, test, answer)."""

    def differences(case: Array, tried: Array) -> Array:
        chosen = choices(rival, sequences, design[case], tried)  # a fit, too, may go where the rival warns
        return (chosen.probability.mean(1) - target[case]).reshape(len(case), -1)

    nudge = 1e-4 if rival.learner.differentiable else 0.03
    return closest(differences, starts, effort.starts, effort.rounds, nudge)
