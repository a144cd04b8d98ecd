"""The one search of a parameter space: a Sobol sequence fills the unit cube, and random search refines its best points.

The refinement is an adaptive random search with a step that halves in each round. It takes no gradient, so it also
suits learners that have discrete steps. What it picks is flattered by the orders that guided it, so a caller confirms
its points on fresh ones.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.stats import qmc

from cuewise.generative.trials import Array

FIRST_STEP = 0.2  # as a share of each range
ROUNDS = 6
STARTS = 8  # points refined for each extreme
BATCH = 256  # points in a round, for each score
FRESH_ORDERS = 40  # on which a point is first confirmed
JITTER = 1e-9  # of a point on each of them: far too small to matter, unless a size is only amplified rounding error


def sobol_points(dimensions: int, count: int, rng: np.random.Generator) -> Array:
    """`count` points (point, dimension) that fill the cube evenly."""
    if not dimensions:
        return np.zeros((1, 0))
    return qmc.Sobol(dimensions, rng=rng).random_base2((count - 1).bit_length())[:count]


def corners(dimensions: int, most: int, rng: np.random.Generator) -> Array:
    """The corners (point, dimension) of the cube; if there are more than `most`, that many at random."""
    if 2**dimensions > most:
        return 1.0 * rng.integers(2, size=(most, dimensions))
    return np.array(list(product([0.0, 1.0], repeat=dimensions)))


def most_extreme(scores: Array, count: int = STARTS) -> Array:
    """The indices of the `count` lowest and highest values in each column; NaN comes last."""
    return np.concatenate([np.argsort(sign * scores, 0, kind="stable")[:count].ravel() for sign in (1, -1)])


def refine(
    score: Callable[[Array], Array],
    points: Array,
    scores: Array,
    rng: np.random.Generator,
    leaders: Callable[[Array], Array] = most_extreme,
    rounds: int = ROUNDS,
    batch: int = BATCH,
) -> tuple[Array, Array]:
    """The points and scores so far, followed by ever closer ones around the leaders.

    Args:
        score: From points (point, dimension) to their scores (point, ...).
        points: Those that have been scored.
        scores: Theirs.
        rng: For the steps.
        leaders: From all scores so far to the indices of the points around which to look.
        rounds: How often the step halves.
        batch: The new points in each round.
    """
    for step in FIRST_STEP / 2.0 ** np.arange(rounds if points.shape[1] else 0):
        centres = points[np.resize(leaders(scores), batch)]
        nearby = np.clip(centres + step * rng.standard_normal(centres.shape), 0, 1)
        points = np.concatenate([points, nearby])
        scores = np.concatenate([scores, score(nearby)])
    return points, scores
