"""Beliefs that are held as weighted particles."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.nn import softmax

from cuewise.generative import limits
from cuewise.generative.trials import Array
from cuewise.inference.declared.marginal import means_of
from cuewise.inference.declared.steps import Steps
from cuewise.inference.learner import Belief, Beliefs
from cuewise.inference.resampling import effective_size

MEMORY_SHARE = 0.1
IMPOSSIBLE = -1e300  # in place of a log density of −∞
RULED_OUT = {
    "ruled out": "none of its particles could have given what happened, so it did not learn from that. Give it more "
    "particles, or the model some noise"
}


def possible(logs: Array) -> Array:
    """A particle whose density cannot be computed has none."""
    return jnp.where(jnp.isnan(logs), IMPOSSIBLE, jnp.maximum(logs, IMPOSSIBLE))


def is_uneven(log_weights: Array) -> Array:
    """Whether the particles are worth fewer than half their number. So is one alone, which has nothing to lose."""
    return effective_size(softmax(log_weights)) <= (len(log_weights) + 1) / 2


def mean_of(values: Array, log_weights: Array) -> Array:
    weights = softmax(log_weights)
    return jnp.tensordot(weights, jnp.where(weights > 0, values.T, 0).T, 1)


def weighted_beliefs(records: dict[str, Array], log_weights: Array, given_cues: Array) -> Beliefs:
    """From records (particle, ...). The prediction alone takes the trial's cues as evidence, as a reference's does."""
    means = means_of(records)
    beliefs: Beliefs = {"prediction": mean_of(means.pop("prediction"), given_cues)}
    for name, each in means.items():
        mean = mean_of(each, log_weights)
        beliefs[name] = Belief(mean, jnp.sqrt(mean_of((records[name] - mean) ** 2, log_weights)))
    return beliefs


def too_many(steps: Steps, arrays: Any, further: int) -> tuple[str, str] | None:
    """The obstacle of particles that would not fit in memory, if each holds these `arrays` and `further` numbers."""
    room = limits.room(sum(each.size for each in jax.tree.leaves(arrays)) + further, MEMORY_SHARE)
    if steps.parameters["particles"] <= room:
        return None
    return f"on these trials there is room for {room:,} particles, not {steps.parameters['particles']:,}", ""
