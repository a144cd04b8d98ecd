"""Minimax fitting by Levenberg–Marquardt steps (Marquardt, 1963, Journal of the SIAM), each found by Lawson's
iteratively reweighted least squares (Lawson, 1961, doctoral thesis, UCLA).

It finds the parameters that bring one account closest to another: many small problems at once, in the unit box. Each
round takes the slopes of the differences, finds the step that would make the largest of them least if they were
linear, and tries it at three lengths. It needs no gradient from the learner.
"""

from collections.abc import Callable

import numpy as np

from cuewise.generative.trials import Array

type Differences = Callable[[Array, Array], Array]
"""From problems (case,) and points (case, parameter) to differences (case, difference)."""

REACHES = np.array([0.5, 0.1, 0.02])
REWEIGHTINGS = 8


def largest(differences: Array) -> Array:
    """The largest size along the last axis; infinite where a learner has blown up."""
    return np.nan_to_num(abs(differences).max(-1), nan=np.inf)


def closest(differences: Differences, starting_points: Array, starts: int, rounds: int, nudge: float) -> Array:
    """The point (problem, parameter) at which each problem's largest difference is least.

    Args:
        differences: What to make small.
        starting_points: Where it might start (problem, point, parameter).
        starts: How many of the best of them to go on from.
        rounds: The steps from each.
        nudge: The step over which slopes are taken.
    """
    problems, _, parameters = starting_points.shape

    def at(problem: Array, points: Array) -> Array:
        flat = differences(problem.repeat(points.shape[1]), points.reshape(-1, parameters))
        return flat.reshape(*points.shape[:2], -1)

    screened = at(np.arange(problems), starting_points)
    best = np.argsort(largest(screened), 1, kind="stable")[:, :starts].ravel()
    problem = np.arange(problems).repeat(len(best) // problems)
    point = starting_points[problem, best]
    here = screened[problem, best]
    row = np.arange(len(problem))
    scale = np.ones(len(problem))
    for _ in range(rounds):
        inwards = np.where(point < 0.5, nudge, -nudge)[..., None]
        nudged = at(problem, point[:, None] + inwards * np.eye(parameters))
        slopes = np.nan_to_num((nudged - here[:, None]) / inwards)
        steps = [_step(point, np.nan_to_num(here), slopes, scale * reach) for reach in REACHES]
        tried = np.clip(point[:, None] + np.stack(steps, 1), 0, 1)
        at_tried = at(problem, tried)
        best = largest(at_tried).argmin(1)
        better = largest(at_tried[row, best]) < largest(here)
        point[better] = tried[row, best][better]
        here[better] = at_tried[row, best][better]
        scale = np.where(better, np.minimum(2 * scale, 1), scale / 4)
    winner = largest(here).reshape(problems, -1).argmin(1)
    return point.reshape(problems, -1, parameters)[np.arange(problems), winner]


def _step(point: Array, differences: Array, slopes: Array, reach: Array) -> Array:
    """A damped least-squares step, reweighted again and again towards the differences that stay largest."""
    damping = (abs(differences).max(1) / (2 * reach)) ** 2 + 1e-12
    ridge = damping[:, None, None] * np.eye(point.shape[1])
    weights = abs(differences)
    for _ in range(REWEIGHTINGS):
        weights = weights / (weights.sum(1, keepdims=True) + 1e-300)
        weighted = slopes * weights[:, None]
        step = -np.linalg.solve(weighted @ slopes.mT + ridge, weighted @ differences[..., None])[..., 0]
        blocked = (point <= 0) & (step < 0) | (point >= 1) & (step > 0)
        slopes = slopes * ~blocked[..., None]
        weights = weights * abs(differences + (step[:, None] @ slopes)[:, 0])
    return step
