"""Everyone's likelihood on a grid of parameters, and the sums over it that a hierarchical fit needs.

Between nodes the likelihood is taken to be linear. A person's likelihood under a group is then a weighted sum of
their table, where a node's weight is the share of the group that lies near it:

    P(responses | centre, sd) = Σ over nodes of  P(responses | node) · Π over axes of weight(node; centre, sd)

A "group" here is one row of numbers: the centres, and then the logarithms of the sds.
"""

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from cuewise.generative.trials import Array

# A cell is cut into bins, narrow at its ends because a wide group piles up at the ends of a search range.
CUTS = (1 - np.cos(np.linspace(0, np.pi, 13))) / 2
LEAST = 1e-14  # share of a group in any bin, since rounding cannot tell less
BATCH = 50  # groups at once


class GridAxis:
    """Nodes from 0 to 1 along one parameter's search range."""

    def __init__(self, nodes: Array) -> None:
        self.nodes = nodes
        self.edges = np.append(nodes[:-1, None] + np.diff(nodes)[:, None] * CUTS[:-1], 1.0)
        middles = (self.edges[1:] + self.edges[:-1]) / 2
        self.nearness = np.stack([np.interp(middles, nodes, one) for one in np.eye(len(nodes))], 1)  # (bin, node)
        self.scores = ndtri(self.edges).clip(-1e3, 1e3)

    def draw(self, masses: Array, node: Array, rng: np.random.Generator) -> Array:
        """Places (group, person) near these nodes, from each group's `masses` (group, bin)."""
        reach = len(CUTS) - 1
        bins = node[..., None] * reach + np.arange(-reach, reach)
        real = bins.clip(0, len(self.nearness) - 1)  # the first and last nodes have bins on one side only
        group = np.arange(len(node))[:, None, None]
        odds = masses[group, real] * self.nearness[real, node[..., None]] * (bins == real)
        chosen = bins[..., 0] + _pick(odds, rng)
        return rng.uniform(self.edges[chosen], self.edges[chosen + 1])

    def node_near(self, place: Array, rng: np.random.Generator) -> Array:
        """One of the two nodes around each place, the nearer more often."""
        exact = np.interp(place, self.nodes, np.arange(len(self.nodes)))
        return (exact + rng.random(place.shape)).astype(int).clip(0, len(self.nodes) - 1)


def masses(scores: Array, centre: Array, sd: Array, cdf: Any = ndtr) -> Array:
    """The share (..., bin) of a group between each two `scores`."""
    below = cdf((scores - centre[..., None]) / sd[..., None])
    return below[..., 1:] - below[..., :-1] + LEAST


def product(weights: Sequence[Array]) -> Array:
    """The weight (..., node) of every node of a grid, from the weights along each axis."""
    return reduce(lambda left, right: (left[..., None] * right[..., None, :]).reshape(*right.shape[:-1], -1), weights)


class Grid(NamedTuple):
    """An axis for each free parameter, and everyone's likelihood at every node."""

    axes: tuple[GridAxis, ...]
    table: Array  # (person, node, node, ...) the likelihood, over each person's highest

    def masses(self, groups: Array) -> list[Array]:
        centres = groups.T[: len(self.axes)]
        sds = np.exp(groups.T[len(self.axes) :])
        return [masses(axis.scores, *each) for axis, *each in zip(self.axes, centres, sds, strict=True)]

    def weights(self, groups: Array) -> list[Array]:
        return [share @ axis.nearness for axis, share in zip(self.axes, self.masses(groups), strict=True)]

    def log_likelihood(self, groups: Array) -> Array:
        """For each group and person, up to a constant for the person."""
        flat = self.table.reshape(len(self.table), -1)
        return np.log(np.concatenate([product(self.weights(some)) @ flat.T for some in _batches(groups)]) + 1e-300)

    def coarser(self, index: int) -> "Grid":
        """The grid without every other node of one axis."""
        nodes = self.axes[index].nodes
        kept = np.union1d(np.arange(0, len(nodes), 2), len(nodes) - 1)
        axes = tuple(GridAxis(nodes[kept]) if place == index else axis for place, axis in enumerate(self.axes))
        return Grid(axes, self.table.take(kept, index + 1))

    def roughness(self, groups: Array, index: int) -> Array:
        """How much each cell of one axis adds to each person's error (person, cell).

        A straight line errs by the likelihood's bend times the cell's width squared, for whoever is in the cell.
        """
        weights = [each.mean(0) for each in self.weights(groups)]
        along = self.table
        for other in reversed(range(len(weights))):
            along = along if other == index else np.moveaxis(along, other + 1, -1) @ weights[other]
        on_axis = weights[index]
        widths = np.diff(self.axes[index].nodes)
        slopes = np.diff(along / (along @ on_axis)[:, None]) / widths
        bends = np.pad(abs(np.diff(slopes)) / (widths[1:] + widths[:-1]), ((0, 0), (1, 1)), "edge") * on_axis
        return (bends[:, 1:] + bends[:, :-1]) * widths**2

    def draw_nodes(self, groups: Array, rng: np.random.Generator) -> tuple[Array, ...]:
        """For each axis, a node (group, person) from each person's posterior. A block is picked, then a node in it."""
        people = np.arange(len(self.table))
        size = prod(self.table.shape[1 + len(self.axes) // 2 :])
        blocks = self.table.reshape(len(people), -1, size)
        drawn = []
        for some in _batches(groups):
            weights = product(self.weights(some)).reshape(len(some), -1, size)
            totals = (weights.swapaxes(0, 1) @ blocks.transpose(1, 2, 0)).transpose(1, 2, 0)
            for of_group, block in zip(weights, _pick(totals, rng), strict=True):
                drawn.append(block * size + _pick(of_group[block] * blocks[people, block], rng))
        return np.unravel_index(drawn, self.table.shape[1:])


def _batches(groups: Array) -> list[Array]:
    return np.split(groups, range(BATCH, len(groups), BATCH))


def _pick(odds: Array, rng: np.random.Generator) -> Array:
    """An index along the last axis, drawn in proportion to `odds`."""
    running = odds.cumsum(-1)
    return (running < rng.random((*odds.shape[:-1], 1)) * running[..., -1:]).sum(-1)
