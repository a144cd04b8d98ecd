"""Splitting the shared-variance posterior into independent groups of cues, and putting it back together.

Cues that have never met, even through others, are independent. A trial changes one group at most, so
consecutive trials share the rest, and each distinct group needs computing only once.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.model import Draws, Posterior
from cuewise.inference.regression.posterior.closed_form import regression_posterior


@dataclass(frozen=True)
class Group:
    cues: tuple[int, ...]
    trials: int  # how many trials have taught it; with `cues`, that tells groups apart
    xy: Array = field(compare=False)  # (cue, outcome) T0
    xx: Array = field(compare=False)  # (cue, cue, outcome) T1

    @property
    def met(self) -> Array:
        """Whether each (cue, outcome) has any data."""
        return np.einsum("iij->ij", self.xx) > 0

    def largest_rate(self, parameters: Values) -> float:
        """More than β + ½ Σ_j w_j² can be, whether one cue explains the outcomes alone or all do by least squares."""
        information = np.einsum("iij->ij", self.xx)
        alone = self.xy / np.where(self.met, information, 1)
        together = (np.linalg.pinv(self.xx.T, 1e-12, hermitian=True) @ self.xy.T[..., None])[..., 0].T
        computable = 1e11 * parameters["precision_shape"] / max(information.max(), 1e-100)
        return parameters["precision_rate"] + min((np.r_[alone, together] ** 2).max(0).sum(), computable)


class Solved(NamedTuple):
    weight: Draws
    attention: Draws


def connected(together: Array) -> list[tuple[int, ...]]:
    """The groups of cues that a matrix (cue, cue) links."""
    count, labels = connected_components(together, directed=False)
    return [tuple(np.flatnonzero(labels == label).tolist()) for label in range(count)]


def taught_groups(trials: Trials) -> list[tuple[int, ...]]:
    """The groups of cues that the trials with feedback link. The trials may be stacked."""
    present = trials.cues[trials.feedback.any(-1)] != 0
    return connected(present.T.astype(float) @ present)


def groups_at(trials: Trials, noise_variance: float, at: Sequence[int]) -> Iterator[list[Group]]:
    """The groups before the feedback of each index in `at`."""
    count, outcomes, _ = trials.sizes
    xy = np.zeros((count, outcomes))
    xx = np.zeros((count, count, outcomes))
    together = np.zeros((count, count), bool)
    taught = np.zeros(count, int)
    members = connected(together)
    for start, stop in zip([0, *at], at, strict=False):
        cues = trials.cues[start:stop]
        seen = trials.feedback[start:stop]
        xy += cues.T @ (seen * trials.outcomes[start:stop]) / noise_variance
        xx += np.einsum("ti,tk,tj->ikj", cues, cues, seen) / noise_variance
        present = cues[seen.any(1)] != 0
        taught += present.sum(0)
        if (present.T @ present > together).any():
            together |= present.T @ present
            members = connected(together)
        yield [Group(each, taught[list(each)].sum(), xy[list(each)], xx[np.ix_(each, each)]) for each in members]


def attention_moments(parameters: Values, met: Array, mean: Array, variance: Array) -> tuple[Array, Array]:
    """Terms (cue, ...) whose posterior averages are E[τ²] and E[τ⁴], from the weights' moments given λ.

    Given the weights, τ² is inverse gamma. Integrating it and them out (Rao-Blackwellisation) leaves terms with light
    tails. `mean` and `variance` are (cue, outcome, ...), and `met` (cue, outcome) says which weights have data.
    """
    met = met.reshape(met.shape + (1,) * (mean.ndim - met.ndim))
    shape = parameters["precision_shape"] + met.sum(1) / 2
    squared = mean**2
    rate = parameters["precision_rate"] + (met * (squared + variance)).sum(1) / 2
    rate_variance = (met * variance * (variance / 2 + squared)).sum(1)
    first, second = (mean.__array_namespace__().where(shape > order, shape - order, np.nan) for order in (1, 2))
    return rate / first, (rate**2 + rate_variance) / (first * second)


def posteriors(
    parameters: Values,
    trials: Trials,
    at: Sequence[int],
    solve: Callable[[list[Group]], Iterator[Solved]],
    cues_at_once: int = 1,
) -> Iterator[Posterior]:
    """The posterior at each index, from `solve`, which is handed new groups of about `cues_at_once` cues in all.

    It yields their solutions in order, and a trial's posterior is given as soon as its own have come.
    """
    known: dict[Group, Solved] = {}
    waiting: list[tuple[int, list[Group]]] = []
    new: dict[Group, None] = {}
    for index, groups in zip(at, groups_at(trials, parameters["noise_variance"], at), strict=True):
        waiting.append((index, groups))
        new |= {group: None for group in groups if group not in known}
        if sum(len(group.cues) for group in new) >= cues_at_once or index == at[-1]:
            solutions = zip(new, solve(list(new)), strict=True)
            for earlier, parts in waiting:
                known.update(islice(solutions, sum(group not in known for group in parts)))
                yield _join(trials.cues[earlier], {group: known[group] for group in parts})
            known = {group: known[group] for group in groups}
            waiting = []
            new = {}


def _join(cues: Array, parts: dict[Group, Solved]) -> Posterior:
    places = sorted((cue, row, part) for part, group in enumerate(parts) for row, cue in enumerate(group.cues))
    weight, attention = (
        Draws(*(np.stack([arrays[part][row] for _, row, part in places]) for arrays in zip(*each, strict=True)))
        for each in zip(*parts.values(), strict=True)
    )
    return regression_posterior(cues, weight, attention=attention)
