"""A global search of the unit cube for the least and greatest values of several scores at once, in batches."""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.stats import qmc

from cuewise.generative.trials import Array

ROUNDS = 6  # of refinement; each halves the step
STARTS = 8  # places refined for each extreme
BATCH = 256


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


def most_extreme(scores: Array, count: int) -> Array:
    """The indices of the `count` lowest and highest values in each column; NaN comes last."""
    return np.concatenate([np.argsort(sign * scores, 0, kind="stable")[:count].ravel() for sign in (1, -1)])


def refine(
    score: Callable[[Array], Array], points: Array, scores: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The points and scores (point, column) so far, followed by ever closer ones around each column's extremes.

    It takes no gradient, so it also suits learners that have discrete steps.
    """
    for step in 0.2 / 2.0 ** np.arange(ROUNDS if points.shape[1] else 0):
        centres = points[np.resize(most_extreme(scores, STARTS), BATCH * scores.shape[1])]
        nearby = np.clip(centres + step * rng.standard_normal(centres.shape), 0, 1)
        points = np.concatenate([points, nearby])
        scores = np.concatenate([scores, score(nearby)])
    return points, scores
