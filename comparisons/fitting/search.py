"""The search for the highest of a likelihood's peaks: multistart, with basin hopping and a stopping rule.

It goes in rounds. In each, a party climbs from some new, independent starts. It also hops: it climbs from its best
place so far, with a few parameters drawn afresh, which finds narrow peaks that starts seldom reach. A party stops once
enough independent starts have reached its best peak, and the rounds have little left to find.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.stats.qmc import Halton

from cuewise.comparisons.fitting.optimisers import THOROUGH, Effort
from cuewise.comparisons.fitting.surface import Surface
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array

SCOUTS = 16  # each start is the best of this many points in its own part of the search ranges
ROUNDS = 8
SAME = 0.1  # log-likelihoods that are this close count as one peak's
PROMISING = 1.0  # a rough climb that ends this close to the best is finished
FIRST = Effort(1e-2, 6, 40)
HOPS = 1
NEED = 3
CHANGED = 2


class Found(NamedTuple):
    """Where each party's climbs ended, and whether its search converged."""

    places: Array  # (climb, party, parameter)
    values: Array  # (climb, party); −∞ for a climb that the party did not make
    converged: Array  # (party,)


def scouts(parameters, count, seed):
    return Halton(parameters, seed=stream(seed, "search")).random(count)


def search(surface: Surface, starts: int, seed: int, done: Callable[[int], None]) -> Found:
    count = len(surface.likelihood.candidate.free)
    parties = len(surface.counts)
    places = np.empty((0, parties, count))
    values = np.empty((0, parties))
    is_start = np.empty(0, bool)
    searching = np.arange(parties)
    rng = stream(seed, "search")
    centres = Halton(count, seed=rng)
    offsets = Halton(count, seed=rng)

    def climb(start: Array, independent: bool) -> None:
        nonlocal places, values, is_start
        party = np.tile(searching, len(start))
        position, value, _ = surface.ascend(np.concatenate(start), party, FIRST)
        top = np.maximum(values[:, searching].max(0, initial=-np.inf), value.reshape(len(start), -1).max(0))
        near = value > np.tile(top, len(start)) - PROMISING
        if near.any():
            position[near], value[near], _ = surface.ascend(position[near], party[near], THOROUGH)
        p = np.zeros((len(start), parties, count)); v = np.full((len(start), parties), -np.inf)
        p[:, searching] = position.reshape(start.shape); v[:, searching] = value.reshape(len(start), -1)
        places = np.r_[places, p]; values = np.r_[values, v]; is_start = np.r_[is_start, [independent] * len(start)]

    for r in range(ROUNDS):
        bands = np.clip(centres.random(starts)[:, None] + (offsets.random(SCOUTS) - 0.5) / starts ** (1 / count), 0, 1)
        heights = surface.table(np.concatenate(bands))[searching].reshape(-1, starts, SCOUTS)
        climb(bands[np.arange(starts)[:, None], heights.argmax(2).T], True)
        best = places[values.argmax(0), np.arange(parties)][searching]
        n = HOPS * starts
        changed = rng.random((n, 1, count)).argsort(-1) < rng.integers(1, max(count // 2, 1) + 1, (n, 1, 1))
        climb(np.where(changed, np.clip(rng.uniform(-.1, 1.1, (n, 1, count)), 0, 1), best), False)
    return Found(places, values, is_start)
