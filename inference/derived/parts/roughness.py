"""Checking a Gaussian learner's integration on each trial, and changing its points where they fail.

The symmetric rule is tried first, and scattered points give a second estimate. If the two clearly differ, the trial is
done again with the scattered ones. If those are imprecise too, the model is "rough", and a caution says so.

The check can miss a small error, so a rule that has failed once is not trusted again. The finer rule is the exception:
its models multiply skewed sites on every trial, which scattered points average badly.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from cuewise.generative.trials import Array
from cuewise.inference.derived.parts.cubature import in_blocks
from cuewise.inference.derived.parts.gaussian_belief import Normal, Space, Variables, mean_and_sd
from cuewise.inference.derived.parts.variational import MOST_SWEEPS, LogDensity, look
from cuewise.inference.jax_helpers import only_if

# These are of a belief's mean or curvature, in its own units; or of a prediction or a state, in its sd if over 1.
MAX_GAP = 0.005  # between the two kinds of points
MAX_VARIANCE_GAP = 0.02  # likewise, in a variance, which is only a sign of trouble
MAX_ERROR = 0.05  # the standard error of the scattered ones
CLEARLY = 6  # such errors, which a gap must exceed too
CAUTIONS = {
    "unsettled": f"its belief had not converged after {MOST_SWEEPS} sweeps, so it is not the nearest Gaussian",
    "rough": "the model bends too sharply, across too wide a belief, to be averaged accurately. Use particles:",
}


def with_points_that_suit[T](
    work: Callable[[Space], tuple[T, Array, Array]], space: Space, was_scattered: Array | bool = False
) -> tuple[T, dict[str, Array], Array]:
    """A learner's `work`, done again with scattered points if the symmetric ones raise a caution.

    `work` gives its result, whether that is rough, and whether its sweeps converged. This gives the result, the flags
    of the CAUTIONS, and whether the points were scattered.
    """

    def attempt(space: Space) -> tuple[T, dict[str, Array], Array]:
        result, is_rough, has_converged = work(space)
        return result, {"rough": is_rough, "unsettled": ~has_converged}, jnp.array(space.is_scattered)

    first = attempt(space)
    if not space.needs_checks:
        return first
    fails = jnp.array([was_scattered & (not space.is_fine), *(first[1][name] for name in CAUTIONS)]).any()
    return only_if(fails, lambda _: attempt(space.scattered), first)


def is_averaged_roughly(function: Callable[[Variables], Array], space: Space, q: Normal) -> Array:
    """Whether the space's points give a wrong mean or variance of a vector."""
    if not space.needs_checks:
        return jnp.array(False)
    mean, sd = mean_and_sd(*space.at_points(function, q))
    unit = jnp.maximum(1, sd)
    points, _ = space.scattered.points
    values = (space.scattered.at_points(function, q)[0] - mean) / unit
    # The blocks would differ in the variance of its linear part, though all of them together give that exactly.
    linear = points @ (points.T @ values / len(points))
    variances = in_blocks(values).var(1) - in_blocks(linear).var(1) + linear.var(0)
    # Errors in the mean can cancel, as at the middle of a sigmoid. They seldom do in the variance too.
    is_wrong_in_variance = _fail(space, variances - (sd / unit) ** 2, MAX_VARIANCE_GAP)
    return _fail(space, in_blocks(values).mean(1), MAX_GAP) | is_wrong_in_variance


def is_fitted_roughly(log_density: LogDensity, space: Space, q: Normal) -> Array:
    """Whether the space's points give a wrong mean or curvature, where the sweeps ended."""
    if not space.needs_checks:
        return jnp.array(False)
    local = look(log_density, space, q)
    points, _ = space.scattered.points
    gradients, _ = space.scattered.at_points(jax.grad(log_density), q)
    unforeseen = jax.vmap(space.vector)(gradients) @ q.root - (local.slope - points @ local.curvature)
    terms = in_blocks(jnp.c_[jnp.ones(len(points)), points])
    slopes, curvatures = jnp.split(terms.mT @ in_blocks(unforeseen) / terms.shape[1], [1], 1)
    # Along a ridge, which a factorised q does not follow, a small slope moves the mean far.
    shifts = jnp.linalg.solve(local.curvature, slopes[:, 0].T).T
    return _fail(space, shifts, MAX_GAP) | _fail(space, curvatures, MAX_GAP)


def _fail(space: Space, gaps: Array, most: float) -> Array:
    """Whether its points do, given what each block of the scattered ones adds (block, ...) to their results."""
    error = gaps.std(0, ddof=1).max(initial=0) / len(gaps) ** 0.5
    if space.is_scattered:
        return ~(error <= MAX_ERROR)
    return ~(abs(gaps.mean(0)).max(initial=0) <= jnp.maximum(CLEARLY * error, most))
