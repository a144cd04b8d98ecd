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
    beliefs: Beliefs = {"rough": _doubt(values["prediction"], space) > MAX_DOUBT}
    for name, each in values.items():
        mean = each[0] + jnp.tensordot(weights, each - each[0], 1)
        variance = jnp.maximum(jnp.tensordot(weights, (each - mean) ** 2, 1), 0)
        beliefs[name] = mean if name == "prediction" else Belief(mean, jnp.sqrt(variance))
    return beliefs


def _doubt(predictions: Array, space: Space) -> Array:
    """How far off the mean of these predictions (point, outcome) might be."""
    if space.is_scattered:
        return abs(jnp.subtract(*(half.mean(0) for half in jnp.split(predictions, 2))))
    # What pairs add to the mean can cancel, as at the middle of a sigmoid. It seldom does for the variance too.
    squares = (predictions - predictions[0]) ** 2
    to_mean, to_variance = (cubature.interaction(each, *space.sizes) for each in (predictions, squares))
    return jnp.maximum(abs(to_mean), abs(to_variance))


def with_points_that_suit[State](
    step: Callable[[Space], tuple[State, Beliefs]], space: Space, prediction: Callable[[Variables], Array]
) -> tuple[State, Beliefs]:
    """A learner's `step`, taken again with scattered points if the symmetric ones prove too rough for it."""
    first = step(space)
    zeros = space.curved | space.linear
    if Polynomial(prediction, zeros).degree(zeros) <= 2:  # so they cannot
        return first
    return only_if(jnp.asarray(first[1]["rough"]).any(), lambda _: step(replace(space, is_scattered=True)), first)


def rounded(values: Array) -> Array:
    """Twin cues can be in a balance that rounding error would tip, by their order. This rounds that error away."""
    fixed = jax.lax.stop_gradient(values)
    return jax.lax.reduce_precision(fixed, exponent_bits=11, mantissa_bits=DIGITS) + (values - fixed)
