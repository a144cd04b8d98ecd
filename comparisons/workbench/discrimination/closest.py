"""The parameters that bring one account closest to another: many small minimax problems at once, in the unit box.

Each round takes the slopes of the differences, finds the step that would make the largest of them least if they were
linear, and tries it at three lengths. It needs no gradient from the learner.
"""

from collections.abc import Callable

import numpy as np

from cuewise.generative.trials import Array

type Differences = Callable[[Array, Array], Array]
"""From problems (case,) and positions (case, parameter) to differences (case, difference)."""

REACHES = np.array([0.5, 0.1, 0.02])
REWEIGHTINGS = 8


def largest(differences: Array) -> Array:
    """The largest size along the last axis; infinite where a learner has blown up."""
    return np.nan_to_num(abs(differences).max(-1), nan=np.inf)


def closest(differences: Differences, scouts: Array, starts: int, rounds: int, nudge: float) -> Array:
    """The best position (problem, parameter) that is found from the best `starts` of `scouts` (problem, scout, ...).

    `nudge` is the step over which slopes are taken.
    """
    problems, _, parameters = scouts.shape

    def at(problem: Array, positions: Array) -> Array:
        found = differences(problem.repeat(positions.shape[1]), positions.reshape(-1, parameters))
        return found.reshape(*positions.shape[:2], -1)

    scouted = at(np.arange(problems), scouts)
    best = np.argsort(largest(scouted), 1, kind="stable")[:, :starts].ravel()
    problem = np.arange(problems).repeat(len(best) // problems)
    position = scouts[problem, best]
    here = scouted[problem, best]
    lane = np.arange(len(problem))
    scale = np.ones(len(problem))
    for _ in range(rounds):
        inwards = np.where(position < 0.5, nudge, -nudge)[..., None]
        nudged = at(problem, position[:, None] + inwards * np.eye(parameters))
        slopes = np.nan_to_num((nudged - here[:, None]) / inwards)
        steps = [_step(position, np.nan_to_num(here), slopes, scale * reach) for reach in REACHES]
        tried = np.clip(position[:, None] + np.stack(steps, 1), 0, 1)
        found = at(problem, tried)
        best = largest(found).argmin(1)
        better = largest(found[lane, best]) < largest(here)
        position[better] = tried[lane, best][better]
        here[better] = found[lane, best][better]
        scale = np.where(better, np.minimum(2 * scale, 1), scale / 4)
    winner = largest(here).reshape(problems, -1).argmin(1)
    return position.reshape(problems, -1, parameters)[np.arange(problems), winner]


def _step(position: Array, differences: Array, slopes: Array, reach: Array) -> Array:
    """A damped least-squares step, reweighted again and again towards the differences that stay largest."""
    damping = (abs(differences).max(1) / (2 * reach)) ** 2 + 1e-12
    ridge = damping[:, None, None] * np.eye(position.shape[1])
    weights = abs(differences)
    for _ in range(REWEIGHTINGS):
        weights = weights / (weights.sum(1, keepdims=True) + 1e-300)
        weighted = slopes * weights[:, None]
        step = -np.linalg.solve(weighted @ slopes.mT + ridge, weighted @ differences[..., None])[..., 0]
        blocked = (position <= 0) & (step < 0) | (position >= 1) & (step > 0)
        slopes = slopes * ~blocked[..., None]
        weights = weights * abs(differences + (step[:, None] @ slopes)[:, 0])
    return step
