"""Orders of a density's coordinates that may leave it as it is. Whoever uses one checks that it does.

The parts of a model, such as its causes, can be numbered in any way. And in a counterbalanced design, cues and outcomes
can be renamed so that the trials stay the same:

>>> cues, taught = np.eye(2), np.ones((2, 2), bool)  # A -> I, and B -> II
>>> renamings(Trials(cues, np.eye(2), taught, taught))
[[1, 0, 3, 2]]
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product

import numpy as np

from cuewise.generative.trials import Array, Trials
from cuewise.inference.reference.general.density import Axis, Density
from cuewise.inference.reference.trial_types import trial_types

REFINEMENTS = 3  # of the colours, which only prune the search

type Places = Sequence[tuple[Array, tuple[Axis, ...]]]


def symmetries(density: Density, drawn: Array) -> list[Array]:
    """Enough orders to make all the others from. Exchanging two parts may keep the density only in some modes.

    A renaming must keep it at all the positions (walker, coordinate) that were `drawn` from the prior.
    """
    places = density.places()
    axes = sorted({axis for _, of_site in places for axis in of_site})
    exchanges = [
        _order(places, {axis: np.r_[:first, first + 1, first, first + 2 : axis.size]})
        for axis in axes
        for first in range(axis.size - 1 if axis.plate else 0)
    ]
    logs = density.log(drawn)
    renamed = (_order(places, each) for each in _guesses(axes, density.problem.trials))
    return exchanges + [order for order in renamed if np.allclose(density.log(drawn[:, order]), logs, 1e-9)]


def renamings(trials: Trials) -> list[list[int]]:
    """Orders of the cues and then the outcomes that keep the trials with feedback; enough to make all the others."""
    types, came = trial_types(trials)
    kinds, counts = np.c_[types.cues, np.where(types.feedback, types.outcomes, np.inf)], came[-1]
    columns = range(kinds.shape[1])

    def colours(order: Sequence[int]) -> list[int]:
        """Two columns differ in colour if their trials tell them apart, once those in `order` are numbered."""
        found = [hash((each < trials.sizes.cues, order.index(each) + 1 if each in order else 0)) for each in columns]
        for _ in range(REFINEMENTS):
            of_kinds = [_blend(count, found, kind) for count, kind in zip(counts, kinds, strict=True)]
            found = [_blend(colour, of_kinds, column) for colour, column in zip(found, kinds.T, strict=True)]
        return found

    def completed(order: list[int]) -> list[int] | None:
        after, before = colours(order), colours(range(len(order)))
        if sorted(after) != sorted(before):
            return None
        if len(order) == len(columns):
            return order
        alike = (each for each in columns if after[each] == before[len(order)])
        return next(filter(None, (completed([*order, each]) for each in alike)), None)

    return list(filter(None, (completed([*range(first), other]) for first, other in combinations(columns, 2))))


def _blend(own: int, colours: Sequence[int], values: Array) -> int:
    return hash((own, *sorted(zip(colours, values.tolist(), strict=True))))


def _guesses(axes: Sequence[Axis], trials: Trials) -> Iterator[dict[Axis, Array]]:
    """What each renaming may do to the axes. Only its size tells whether one is of cues, outcomes or both."""
    cues = trials.sizes.cues
    for both in map(np.array, renamings(trials)):
        orders = both, both[:cues], both[cues:] - cues
        options = [
            {tuple(range(axis.size)), *(tuple(each) for each in orders if len(each) == axis.size)} for axis in axes
        ]
        _, *changes = product(*map(sorted, options))
        yield from (dict(zip(axes, each, strict=True)) for each in changes)


def _order(places: Places, changes: Mapping[Axis, Array]) -> Array:
    parts = []
    for coordinates, axes in places:
        along = [changes.get(axis, range(axis.size)) for axis in axes]
        parts.append(coordinates[np.ix_(*along)].ravel())
    return np.concatenate(parts)
