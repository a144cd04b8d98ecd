"""Adaptive quadrature on a product grid, which integrates people out so that only the group is left to sample.

Given the group, people are independent, and each has only a few parameters. So the learner is run once, for every
person at every node of a grid, and sampling then needs neither the learner nor its gradient. The grid is refined,
along its worst axis and where the likelihood bends most, until leaving out every other node hardly changes the answer.
"""

from collections.abc import Callable
from math import ceil, prod
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax
from scipy.stats import multivariate_t

from cuewise.comparisons.progress import progress
from cuewise.comparisons.workbench.fitting.hierarchical.grid import Grid, GridAxis
from cuewise.comparisons.workbench.fitting.hierarchical.model import CENTRE, LOG_SD
from cuewise.comparisons.workbench.fitting.likelihood import SETS, WIDTH, Likelihood
from cuewise.generative.errors import InputError, argument
from cuewise.generative.trials import Array

MAX_NODES = 2**17
MAX_TABLE = 5e7  # nodes times people
MAX_ALONG = 200  # nodes on one axis
CHEAP_TABLE = 2e5  # up to this size, the grid is made better than it need be
MAX_ERROR = 0.2  # in a log posterior; to first order, no mean is then off by more than this many of its sds
TRIES = 600  # groups in a round of importance sampling
METROPOLIS_STEPS = 3  # that take a person off the grid


class GridErrors(NamedTuple):
    """What each axis adds to the error of the log-likelihood."""

    group: Array  # (axis,) its sd over the posterior, as only differences matter
    people: Array  # (axis, person)


def integrate(likelihood: Likelihood, rng: np.random.Generator) -> tuple[Grid, Array]:
    """A grid that is accurate, or as large as is allowed; and groups that are roughly from the posterior."""
    count = len(likelihood.space.free)
    people = len(likelihood.everyone)
    capacity = min(MAX_NODES * likelihood.width / WIDTH, MAX_TABLE / people)  # less for a learner that is slow to run
    along_each = 9 if count <= 2 else 5 if count <= 4 else 3
    nodes = [np.linspace(0, 1, along_each)] * count
    if prod(map(len, nodes)) > min(MAX_NODES, MAX_TABLE / people):
        raise InputError(f"{count} parameters are too many for a hierarchical fit to {people:,} people; fix some")
    mean, sd = _prior(count)
    logs = _tabulate(likelihood, nodes)
    groups = rng.normal(mean, sd, (TRIES, 2 * count))
    while True:
        grid = Grid(tuple(map(GridAxis, nodes)), softmax(logs.clip(-1e100), tuple(range(1, logs.ndim))))
        groups = _towards_posterior(grid, groups, rng)
        by_axis = errors(grid, groups[:200])
        aim = MAX_ERROR * (0.1 if logs.size < CHEAP_TABLE else 0.85)  # with some to spare, as errors are estimates
        personal = np.linalg.norm(by_axis.people, axis=0)

        # Choose the axis to refine: the worst for the group, or else for the person who is served worst.
        if np.linalg.norm(by_axis.group) > aim:
            index = int(by_axis.group.argmax())
            served = np.ones(people, bool)
        elif personal.max() > aim:
            index = int(by_axis.people[:, personal.argmax()].argmax())
            served = personal > aim
        else:
            return grid, groups

        # Halve its roughest cells, as far as the capacity allows.
        need = np.linalg.norm(grid.roughness(groups[:100], index)[served], axis=0)
        spare = int(min(capacity / logs[0].size * len(nodes[index]), MAX_ALONG)) - len(nodes[index])
        wanted = (need >= need.max() / 3).sum()
        cells = np.argsort(-need)[: max(0, min(spare, wanted))]
        if not len(cells):
            return grid, groups
        new = (nodes[index][cells] + nodes[index][cells + 1]) / 2
        del grid  # which is large
        new_logs = _tabulate(likelihood, [*nodes[:index], new, *nodes[index + 1 :]])
        logs = np.insert(logs, cells + 1, new_logs, index + 1)
        nodes[index] = np.insert(nodes[index], cells + 1, new)


def errors(grid: Grid, groups: Array) -> GridErrors:
    """Linear interpolation errs by the square of the spacing, so a grid's error is a third of its gap to half of it."""
    fine = grid.log_likelihood(groups)
    gaps = np.array([grid.coarser(index).log_likelihood(groups) - fine for index in range(len(grid.axes))]) / 3
    return GridErrors(gaps.sum(2).std(1), abs(gaps).mean(1))


def _tabulate(likelihood: Likelihood, nodes: list[Array]) -> Array:
    """The log-likelihood (person, node, node, ...) at every combination of these nodes."""
    points = np.stack(np.meshgrid(*nodes, indexing="ij"), -1)
    free = likelihood.space.from_unit(points.reshape(-1, len(nodes)))
    advice = f"fix a parameter with {argument('parameters')}"
    with progress("refining the grid", ceil(len(free) / SETS), "step", advice, even=False) as step:
        return likelihood.table(free, likelihood.everyone, step).copy().reshape(-1, *points.shape[:-1])


def _prior(count: int) -> Array:
    """The means and sds of the centres and log sds."""
    return np.repeat([CENTRE, LOG_SD], count, 0).T


def log_posterior(grid: Grid, groups: Array) -> Array:
    mean, sd = _prior(len(grid.axes))
    return grid.log_likelihood(groups).sum(1) - (((groups - mean) / sd) ** 2).sum(1) / 2


def _towards_posterior(grid: Grid, groups: Array, rng: np.random.Generator) -> Array:
    """Move `groups` towards the posterior, by adaptive importance sampling with tempered weights."""
    mean = groups.mean(0)
    covariance = 1.5 * np.cov(groups.T)
    for _ in range(20):
        proposal = multivariate_t(mean, covariance, 10)
        groups = proposal.rvs(TRIES, rng)
        odds = log_posterior(grid, groups) - proposal.logpdf(groups)

        def surplus(power: float, odds: Array = odds) -> float:
            """By how much the effective number of draws exceeds an eighth, with the weights tempered by `power`."""
            return 1 / (softmax(power * odds) ** 2).sum() - TRIES / 8

        power = 1 if surplus(1) > 0 else brentq(surplus, 0, 1)
        shares = softmax(power * odds)
        mean = shares @ groups
        covariance = np.cov(groups.T, aweights=shares)
        if power > 0.8:
            break
    return rng.choice(groups, TRIES, p=shares)


def draw_people(likelihood: Likelihood, grid: Grid, groups: Array, rng: np.random.Generator) -> Array:
    """Everyone's point (group, person, parameter) along the search ranges, drawn given each group.

    They start on a node, and leave the grid by Metropolis steps in which the learner itself is run again.
    """
    steps = ceil(len(groups) / SETS) * (1 + METROPOLIS_STEPS)
    with progress("drawing each person", steps, "step", f"give fewer {argument('draws')}") as step:
        shares = np.split(groups, range(4 * SETS, len(groups), 4 * SETS))
        return np.concatenate([_draw_points(likelihood, grid, some, rng, step) for some in shares])


def _draw_points(
    likelihood: Likelihood, grid: Grid, groups: Array, rng: np.random.Generator, step: Callable[[], None]
) -> Array:
    def log_likelihood(points: Array) -> Array:
        return likelihood.table(likelihood.space.from_unit(points).swapaxes(0, 1), likelihood.everyone, step).T

    points = np.stack([axis.nodes[at] for axis, at in zip(grid.axes, grid.draw_nodes(groups, rng), strict=True)], -1)
    current = log_likelihood(points)
    masses = grid.masses(groups)
    for _ in range(METROPOLIS_STEPS):
        along = zip(grid.axes, masses, np.moveaxis(points, -1, 0), strict=True)
        new = np.stack([axis.draw(mass, axis.node_near(place, rng), rng) for axis, mass, place in along], -1)
        # The proposal already follows the group, so only the likelihood is left to judge.
        proposed = log_likelihood(new)
        taken = proposed > current - rng.exponential(size=current.shape)
        points[taken] = new[taken]
        current[taken] = proposed[taken]
    return points
