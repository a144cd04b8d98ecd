"""A Gaussian belief about some named arrays, and the means of functions under it."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from cuewise.generative.trials import Array
from cuewise.inference.declared.polynomial import Polynomial, highest
from cuewise.inference.derived.parts import cubature
from cuewise.inference.jax_helpers import only_if
from cuewise.inference.learner import Belief, Beliefs

DIGITS = 26  # binary ones, that a belief keeps
MAX_NUMBERS = 2e7  # in the points of one belief
TOO_LARGE = ("on this many cues and outcomes, its belief would take too many points to integrate", "particles")
# These are of a belief's mean or curvature, in its own units; or of a prediction or a state, in its sd if over 1.
MAX_GAP = 0.005  # between the two kinds of points
MAX_VARIANCE_GAP = 0.02  # likewise, in a variance, which is only a sign of trouble
MAX_ERROR = 0.05  # the standard error of the scattered ones
CLEARLY = 6  # such errors, which a gap must exceed too
ROUGH = {"rough": "the model bends too sharply, across too wide a belief, to be averaged accurately. Use particles:"}

type Variables = dict[Any, Array]


class Normal(NamedTuple):
    mean: Array  # (coordinate,)
    root: Array  # (coordinate, coordinate) of the covariance, as `cubature.root_of` gives it


@dataclass(frozen=True)
class Space:
    """Some named arrays as the coordinates of one vector. Each dict holds zeros."""

    curved: Variables
    linear: Variables
    needs_checks: bool = False  # whether an outcome reads a curved coordinate, and not only weights that it scales
    is_fine: bool = False  # whether its symmetric points are those of `cubature.finer_rule`
    is_scattered: bool = False  # whether it has scattered points in their place

    @classmethod
    def of(cls, function: Callable[[Variables], tuple[Any, Any, Array]], zeros: Variables) -> "Space":
        """For a function that returns log densities, other results whose moments are wanted, and a log likelihood."""
        traced = Polynomial(function, zeros)
        linear = traced.largest_set(zeros, lambda degrees: highest(degrees[0]) <= 2 and highest(degrees[1]) <= 1)
        curved = {name: zeros[name] for name in zeros if name not in linear}
        return cls(curved, {name: zeros[name] for name in linear}, traced.reads(curved)[2])

    def only(self, names: Mapping[Hashable, Any]) -> "Space":
        curved, linear = ({name: part[name] for name in part if name in names} for part in (self.curved, self.linear))
        return Space(curved, linear)

    @property
    def sizes(self) -> tuple[int, int]:
        """How many coordinates are curved, and how many there are."""
        curved, linear = (sum(each.size for each in part.values()) for part in (self.curved, self.linear))
        return curved, curved + linear

    @property
    def is_affordable(self) -> bool:
        return cubature.point_count(*self.sizes) * self.sizes[1] <= MAX_NUMBERS

    @property
    def scattered(self) -> "Space":
        return replace(self, is_scattered=True)

    @property
    def points(self) -> tuple[Array, Array]:
        """Those (point, coordinate) of a standard normal, and their weights."""
        if self.is_scattered:
            return cubature.scattered(self.sizes[1])
        return cubature.finer_rule(*self.sizes) if self.is_fine else cubature.rule(*self.sizes)

    def vector(self, variables: Variables) -> Array:
        return ravel_pytree([{name: variables[name] for name in part} for part in (self.curved, self.linear)])[0]

    def variables(self, vector: Array) -> Variables:
        curved, linear = ravel_pytree([self.curved, self.linear])[1](vector)
        return curved | linear

    def same_factor(self, factors: str) -> Array:
        """Whether two coordinates share a factor, when there is one for each "site", each "element", or "none"."""
        counts = [part[name].size for part in (self.curved, self.linear) for name in sorted(part)]
        site = np.repeat(np.arange(len(counts)), counts)
        factor = {"site": site, "element": np.arange(len(site)), "none": 0 * site}[factors]
        return factor == factor[:, None]

    def standard(self) -> Normal:
        return Normal(jnp.zeros(self.sizes[1]), jnp.eye(self.sizes[1]))

    def normal(self, mean: Array, covariance: Array) -> Normal:
        if self.curved:
            mean, covariance = rounded(mean), rounded(covariance)
        return Normal(mean, cubature.root_of(covariance, self.sizes[0]))

    def at_points(self, function: Callable[[Variables], Any], q: Normal) -> tuple[Any, Array]:
        """The function's values (point, ...) at the points of q, and their weights."""
        points, weights = self.points
        return jax.vmap(lambda vector: function(self.variables(vector)))(q.mean + points @ q.root.T), weights

    def is_rough(self, gaps: Array, most: float = MAX_GAP) -> Array:
        """Whether these points fail, given what each block of the scattered ones adds (block, ...) to their results."""
        error = gaps.std(0, ddof=1).max(initial=0) / np.sqrt(len(gaps))
        if self.is_scattered:
            return ~(error <= MAX_ERROR)
        return ~(abs(gaps.mean(0)).max(initial=0) <= jnp.maximum(CLEARLY * error, most))


def beliefs_under(q: Normal, space: Space, records: Callable[[Variables], dict[str, Array]]) -> Beliefs:
    """The mean prediction, and each quantity's mean and standard deviation; and whether they are "rough"."""
    values, weights = space.at_points(records, q)
    beliefs: Beliefs = {name: _moments(each, weights) for name, each in values.items()}
    is_rough = is_averaged_roughly(q, space, lambda variables: records(variables)["prediction"])
    return beliefs | {"prediction": beliefs["prediction"][0], "rough": is_rough}


def is_averaged_roughly(q: Normal, space: Space, function: Callable[[Variables], Array]) -> Array:
    """Whether the space's points give a wrong mean or variance of a vector."""
    if not space.needs_checks:
        return jnp.array(False)
    mean, sd = _moments(*space.at_points(function, q))
    unit = jnp.maximum(1, sd)
    blocks = cubature.in_blocks(space.scattered.at_points(function, q)[0] - mean) / unit
    # Errors in the mean can cancel, as at the middle of a sigmoid. They seldom do in the variance too.
    return space.is_rough(blocks.mean(1)) | space.is_rough(blocks.var(1) - (sd / unit) ** 2, MAX_VARIANCE_GAP)


def with_points_that_suit[T](work: Callable[[Space], tuple[T, Beliefs]], space: Space) -> tuple[T, Beliefs]:
    """A learner's `work`, done again with scattered points if the symmetric ones leave it "rough" or "unsettled"."""
    first = work(space)
    if not space.needs_checks:
        return first
    has_failed = jnp.array([first[1]["rough"], first[1]["unsettled"]]).any()
    return only_if(has_failed, lambda _: work(space.scattered), first)


def _moments(values: Array, weights: Array) -> Belief:
    mean = values[0] + jnp.tensordot(weights, values - values[0], 1)
    return Belief(mean, jnp.sqrt(jnp.maximum(jnp.tensordot(weights, (values - mean) ** 2, 1), 0)))


def rounded(values: Array) -> Array:
    """Twin cues can be in a balance that rounding error would tip, by their order. This rounds that error away."""
    fixed = jax.lax.stop_gradient(values)
    return jax.lax.reduce_precision(fixed, exponent_bits=11, mantissa_bits=DIGITS) + (values - fixed)
