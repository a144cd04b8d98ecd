"""A model with `independent_outcomes`, learned one outcome at a time. Any other model passes through unchanged.

A Gaussian belief's points grow as the square of its size, and so does the work at each. Small beliefs are far cheaper.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp

from cuewise.generative.errors import InputError
from cuewise.generative.trials import Array, Trials
from cuewise.inference.declared.independence import has_independent_outcomes
from cuewise.inference.declared.steps import Steps, each_outcome_alone
from cuewise.inference.learner import Beliefs
from cuewise.inference.quantities import OUTCOME, PREDICTION


def check(steps: Steps, trials: Trials) -> None:
    if _are_apart(steps) and not has_independent_outcomes(steps.model, steps.parameters, trials):
        raise InputError(
            f"{steps.model.name}: it has independent_outcomes=True, but its outcomes share a site or a quantity, "
            "affect each other, or are not all alike"
        )


def of_one(steps: Steps) -> Steps:
    """The model of one outcome."""
    if not _are_apart(steps):
        return steps
    return replace(steps, task=replace(steps.task, sizes=steps.task.sizes._replace(outcomes=1)))


def init[State](init_one: Callable[[Steps], State], steps: Steps) -> State:
    state = init_one(of_one(steps))
    if not _are_apart(steps):
        return state
    return jax.tree.map(lambda each: jnp.stack([each] * steps.task.sizes.outcomes), state)


def step[State](
    step_one: Callable[[Steps, State, Trials], tuple[State, Beliefs]], steps: Steps, state: State, trial: Trials
) -> tuple[State, Beliefs]:
    if not _are_apart(steps):
        return step_one(steps, state, trial)
    state, beliefs = jax.lax.map(lambda each: step_one(of_one(steps), *each), (state, each_outcome_alone(trial)))
    for quantity in (PREDICTION, *steps.model.quantities):
        beliefs[quantity.name] = jax.tree.map(partial(_joined, quantity.axes.index(OUTCOME)), beliefs[quantity.name])
    return state, beliefs


def _are_apart(steps: Steps) -> bool:
    return steps.model.independent_outcomes and steps.task.sizes.outcomes > 1


def _joined(axis: int, by_outcome: Array) -> Array:
    return jnp.concatenate(by_outcome, axis)
