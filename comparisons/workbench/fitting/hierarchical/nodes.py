"""One person's likelihood at scattered scores, and the sums over those nodes that a hierarchical fit needs.

The nodes x are drawn from a proposal q, so importance sampling gives the person's likelihood under any group:

    P(responses | centre, sd) ≈ the mean over nodes of  P(responses | x) / q(x) · Normal(x; centre, sd)

A "group" here is one row of numbers: the centres, and then the logarithms of the sds.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cuewise.comparisons.workbench.fitting.hierarchical.model import prior_moments
from cuewise.generative.trials import Array
from cuewise.inference.resampling import resample
from cuewise.inference.threads import on_all_cores

SETS = 16  # of nodes, each of which gives an independent estimate
BLOCK = 2**17  # terms at once, so that they stay in the processor's cache
NEGLIGIBLE = -300  # the log of a term. Smaller ones would underflow, which is slow
SHORTLIST = 1024  # nodes, from which a person is drawn for a few groups
FEW_GROUPS = 64  # that are enough to show which nodes matter
WIDER = 1.3  # than the posterior, are the groups that nodes are made for


def coefficients(groups: Array, xp: Any = np) -> Array:
    """What multiplies a node's `features` in each group (..., feature). `xp` is NumPy, or JAX's."""
    centre, log_sd = xp.split(groups, 2, -1)
    precision = xp.exp(-2 * log_sd)
    constant = -(precision * centre**2 / 2 + log_sd).sum(-1, keepdims=True)
    return xp.concatenate([-precision / 2, precision * centre, constant, xp.ones_like(constant)], -1)


class Nodes(NamedTuple):
    """One person's nodes."""

    scores: Array  # (node, parameter)
    log_weight: Array  # (node,) of the likelihood over the proposal, up to a constant

    @property
    def size(self) -> int:
        return len(self.scores)

    def features(self) -> Array:
        """(feature, node). The log of each term of the sum is linear in these, so one product gives all the terms."""
        return np.array([*self.scores.T**2, *self.scores.T, np.ones(self.size), self.log_weight])

    def _terms(self, groups: Array) -> Iterator[tuple[Array, Array]]:
        """For a few groups at a time: the sum's terms (group, node) over its largest, and the log of that."""
        of_nodes = self.features()
        of_groups = coefficients(groups)
        step = max(BLOCK // self.size, 8)
        for start in range(0, len(groups), step):
            terms = of_groups[start : start + step] @ of_nodes
            largest = terms.max(1, keepdims=True)
            terms -= largest
            yield np.exp(terms.clip(NEGLIGIBLE, out=terms), out=terms), largest[:, 0]

    def log_likelihood(self, groups: Array) -> Array:
        """For each group, up to a constant for the person."""
        return np.concatenate([largest + np.log(terms.sum(1)) for terms, largest in self._terms(groups)])

    def shares(self, groups: Array) -> Array:
        """The person's posterior (group, node) in each group."""
        return np.concatenate([terms / terms.sum(1, keepdims=True) for terms, _ in self._terms(groups)])

    def errors(self, groups: Array) -> tuple[float, float]:
        """The log-likelihood's mean standard error in these groups, and that of its differences between them."""
        sums = np.concatenate([terms.reshape(len(terms), SETS, -1).sum(2) for terms, _ in self._terms(groups)])
        relative = sums / sums.mean(1, keepdims=True) - 1
        of_each = np.sqrt((relative**2).mean(1) / (SETS - 1))
        return of_each.mean(), np.sqrt(relative.var(0).mean() / (SETS - 1))

    def importance(self, groups: Array) -> Array:
        """How much each node matters in these groups: its root mean square share, scaled to add up to 1."""
        squares = sum(terms.sum(1) ** -2 @ terms**2 for terms, _ in self._terms(groups))
        return np.sqrt(squares) / np.sqrt(squares).sum()

    def thinned(self, importance: Array, size: int, rng: np.random.Generator) -> "Nodes":
        """Fewer nodes, which have the same sums on average."""
        kept = resample(importance, rng.random(), size)
        return Nodes(self.scores[kept], self.log_weight[kept] - np.log(size * importance[kept]))

    def draw(self, groups: Array, rng: np.random.Generator) -> Array:
        """The person's scores (group, parameter), from their posterior in each group, by importance resampling."""
        importance = self.importance(rng.choice(groups, FEW_GROUPS))
        drawn = []
        for some in np.split(groups, range(FEW_GROUPS, len(groups), FEW_GROUPS)):
            shortlist = self.thinned(importance, SHORTLIST, rng)
            running = shortlist.shares(some).cumsum(1)[:, :-1]
            drawn.append(shortlist.scores[(running < rng.random((len(some), 1))).sum(1)])
        return np.concatenate(drawn)


def log_posterior(everyone: Sequence[Nodes], groups: Array) -> Array:
    """For each group, up to a constant."""
    mean, sd = prior_moments(groups.shape[1] // 2)
    by_person = on_all_cores(lambda nodes: nodes.log_likelihood(groups), everyone)
    return sum(by_person) - (((groups - mean) / sd) ** 2).sum(1) / 2


def widened(groups: Array) -> Array:
    """Groups that reach further into the posterior's tails, where the nodes must serve too."""
    return groups.mean(0) + WIDER * (groups - groups.mean(0))
