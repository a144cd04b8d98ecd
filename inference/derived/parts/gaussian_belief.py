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
from cuewise.inference.learner import Belief, Beliefs

DIGITS = 26  # binary ones, that a belief keeps
PROBES = 4  # places besides the centre, at which the gradients of a function show where it changes
MAX_GRID = 2  # curved coordinates, up to which a space that needs checks has a whole grid
MAX_NUMBERS = 2e7  # in the points of one belief
TOO_LARGE = ("on this many cues and outcomes, its belief would take too many points to integrate", "particles")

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
    turn: Array | None = None  # a rotation of those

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
        curved, size = self.sizes
        count = cubature.NODES**curved * 2 * size if self.has_grid else cubature.point_count(curved, size)
        return count * size <= MAX_NUMBERS

    @property
    def has_grid(self) -> bool:
        return self.needs_checks and self.sizes[0] <= MAX_GRID

    @property
    def scattered(self) -> "Space":
        return replace(self, is_scattered=True)

    def facing(self, function: Callable[[Variables], Array]) -> "Space":
        """With the first axes of the scattered points, which are the most even, along the gradients of a vector."""
        places = np.r_[np.zeros((1, self.sizes[1])), cubature.scattered(self.sizes[1])[0][: 2 * PROBES : 2]]
        gradients = jnp.concatenate(jax.vmap(jax.jacrev(lambda vector: function(self.variables(vector))))(places))
        return replace(self, turn=jnp.linalg.qr(jnp.nan_to_num(jax.lax.stop_gradient(gradients).T), "complete").Q)

    @property
    def points(self) -> tuple[Array, Array]:
        """Those (point, coordinate) of a standard normal, and their weights."""
        if self.is_scattered:
            points, weights = cubature.scattered(self.sizes[1])
            return points if self.turn is None else points @ self.turn.T, weights
        if self.is_fine:
            return cubature.finer_rule(*self.sizes)
        return (cubature.grid if self.has_grid else cubature.rule)(*self.sizes)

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


def beliefs_under(q: Normal, space: Space, records: Callable[[Variables], dict[str, Array]]) -> Beliefs:
    """The mean prediction, and each quantity's mean and standard deviation."""
    values, weights = space.at_points(records, q)
    beliefs: Beliefs = {name: mean_and_sd(each, weights) for name, each in values.items()}
    return beliefs | {"prediction": beliefs["prediction"][0]}


def mean_and_sd(values: Array, weights: Array) -> Belief:
    mean = values[0] + jnp.tensordot(weights, values - values[0], 1)
    return Belief(mean, jnp.sqrt(jnp.maximum(jnp.tensordot(weights, (values - mean) ** 2, 1), 0)))


def rounded(values: Array) -> Array:
    """Twin cues can be in a balance that rounding error would tip, by their order. This rounds that error away."""
    fixed = jax.lax.stop_gradient(values)
    return jax.lax.reduce_precision(fixed, exponent_bits=11, mantissa_bits=DIGITS) + (values - fixed)
