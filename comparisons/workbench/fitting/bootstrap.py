"""The nonparametric bootstrap (Efron, 1979, Annals of Statistics), with the expanded percentile interval (Hesterberg,
2015, The American Statistician), for a pooled fit: draw people with replacement, and fit again.

A pooled likelihood can have many peaks, and which is highest depends on who is drawn. So each resample gets a search
of the whole box. The resamples are made of the same people, so they can share what they find, which keeps it cheap.
"""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from cuewise.comparisons.workbench.fitting.optimisers import ROUGH
from cuewise.comparisons.workbench.fitting.search import SAME, scattered
from cuewise.comparisons.workbench.fitting.surface import Surface
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array

RESAMPLES = 400
POINTS = 1024  # all over the box, at which each resample looks for a peak of its own
LEAST_PEOPLE = 5  # with fewer, all can fall on one side by chance too often


def resamples(subjects: Array, conditions: Sequence[Array], seed: int) -> Array:
    """How often each sequence is drawn (resample, sequence). Those of one subject are drawn together.

    Subjects are drawn among those who did the same `conditions`, each of which lists its sequences.
    """
    rng = stream(seed, "sampler")
    did = np.array([np.isin(np.arange(subjects.max() + 1), subjects[members]) for members in conditions]).T
    counts = np.zeros((RESAMPLES, len(did)))
    for pattern in np.unique(did, axis=0):
        alike = np.flatnonzero((did == pattern).all(1))
        counts[:, alike] = rng.multinomial(len(alike), np.full(len(alike), 1 / len(alike)), RESAMPLES)
    return counts[:, subjects]


def refit(surface: Surface, known: Array, seed: int) -> Array:
    """Each resample's best point (resample, parameter), given those (point, parameter) that are `known` to a search.

    Each climbs from the point that suits it best. It climbs again for as long as another's top suits it better.
    """
    known = np.r_[known, scattered(known.shape[1], POINTS, seed)]
    point = np.tile(known[0], (len(surface.counts), 1))
    value = np.full(len(point), -np.inf)
    while True:
        heights = surface.table(known)
        behind = np.flatnonzero(heights.max(1) > value + SAME)
        if not len(behind):
            return point
        tops = surface.ascend(known[heights[behind].argmax(1)], behind, ROUGH)
        point[behind] = known = tops.point
        value[behind] = np.maximum(tops.value, heights[behind].max(1))


def expanded(tail: float, people: int) -> float:
    """The tail of the expanded percentile interval, which is as much wider than the plain one as Student's t would be.

    >>> [round(expanded(0.025, people), 3) for people in (10, 100)]
    [0.009, 0.023]
    """
    return float(stats.norm.sf(np.sqrt(people / (people - 1)) * stats.t.isf(tail, people - 1)))
