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
MAX_DOUBT = 0.05  # in a prediction
BLOCKS = 16  # of the scattered points, whose differences give their error
CLEARLY = 8  # such errors
ROUGH = {
    "rough": "its prediction bends too sharply, across too wide a belief, to be averaged accurately. Use particles:"
}

type Variables = dict[Any, Array]


class Normal(NamedTuple):
    mean: Array  # (coordinate,)
    root: Array  # (coordinate, coordinate) of the covariance, as `cubature.root_of` gives it


@dataclass(frozen=True)
class Space:
    """Some named arrays as the coordinates of one vector. Each dict holds zeros."""

    curved: Variables
    linear: Variables
    is_scattered: bool = False  # which of the two kinds of points in `cubature` it has

    @classmethod
    def of(cls, function: Callable[[Variables], tuple[Any, Any]], zeros: Variables) -> "Space":
        """For a function that returns log densities, and other results whose moments are wanted."""
        linear = Polynomial(function, zeros).largest_set(
            zeros, lambda degrees: highest(degrees[0]) <= 2 and highest(degrees[1]) <= 1
        )
        return cls({name: zeros[name] for name in zeros if name not in linear}, {name: zeros[name] for name in linear})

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
    def points(self) -> tuple[Array, Array]:
        """Those (point, coordinate) of a standard normal, and their weights."""
        return cubature.scattered(self.sizes[1]) if self.is_scattered else cubature.rule(*self.sizes)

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
    """The mean prediction, and each quantity's mean and standard deviation; and whether they are "rough"."""
    values, weights = space.at_points(records, q)
    beliefs: Beliefs = {name: _moments(each, weights) for name, each in values.items()}
    is_rough = _is_rough(q, space, lambda variables: records(variables)["prediction"], values["prediction"])
    return beliefs | {"prediction": beliefs["prediction"][0], "rough": is_rough}


def with_points_that_suit[State](step: Callable[[Space], tuple[State, Beliefs]], space: Space) -> tuple[State, Beliefs]:
    """A learner's `step`, taken again with scattered points if the symmetric ones prove too rough for it."""
    first = step(space)
    if (is_rough := first[1]["rough"]) is False:
        return first
    return only_if(jnp.asarray(is_rough), lambda _: step(replace(space, is_scattered=True)), first)


def _moments(values: Array, weights: Array) -> Belief:
    mean = values[0] + jnp.tensordot(weights, values - values[0], 1)
    return Belief(mean, jnp.sqrt(jnp.maximum(jnp.tensordot(weights, (values - mean) ** 2, 1), 0)))


def _is_rough(q: Normal, space: Space, prediction: Callable[[Variables], Array], at_points: Array) -> Array | bool:
    """Whether the `prediction`, whose values (point, outcome) these are, is averaged badly. False if it cannot be."""
    if space.is_scattered:
        return (abs(jnp.subtract(*(half.mean(0) for half in jnp.split(at_points, 2)))) > MAX_DOUBT).any()
    zeros = space.curved | space.linear
    if Polynomial(prediction, zeros).degree(zeros) <= 2:
        return False
    # What pairs add to the mean can cancel, as at the middle of a sigmoid. It seldom does for the variance too.
    squares = (at_points - at_points[0]) ** 2
    by_pairs = jnp.stack([cubature.interaction(each, *space.sizes) for each in (at_points, squares)])
    is_in_doubt = (abs(by_pairs) > MAX_DOUBT).any()

    # Pairs also add much in a product, where the symmetric points are right and the scattered ones are noisy.
    def is_refuted(_: Array) -> Array:
        scattered, weights = replace(space, is_scattered=True).at_points(prediction, q)
        gap = jnp.array(_moments(scattered, weights)) - jnp.array(_moments(at_points, space.points[1]))
        blocks = jnp.stack(jnp.split(scattered, BLOCKS))
        error = jnp.array([blocks.mean(1), blocks.std(1)]).std(1, ddof=1) / np.sqrt(BLOCKS)
        return abs(gap).max() > CLEARLY * error.max()

    return only_if(is_in_doubt, is_refuted, is_in_doubt)


def rounded(values: Array) -> Array:
    """Twin cues can be in a balance that rounding error would tip, by their order. This rounds that error away."""
    fixed = jax.lax.stop_gradient(values)
    return jax.lax.reduce_precision(fixed, exponent_bits=11, mantissa_bits=DIGITS) + (values - fixed)
