"""Algorithm 5 on each group of connected cues by itself, for designs that are too large to write out entry by entry.

Cues that never meet are independent, and the work grows with the cube of their number. So the learner's own step is run
on each group, and the groups' predictions are added.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.learner import Beliefs, Learner

type Groups = tuple[tuple[int, ...], ...]


def by_groups(learner: Learner, groups: Groups) -> Learner:
    """The same learner, with a state for each group. Groups of one size go side by side."""
    sizes = sorted({len(group) for group in groups})
    stacks = [np.array([group for group in groups if len(group) == size]) for size in sizes]
    return replace(learner, init=partial(_init, learner, stacks), step=partial(_step, learner, stacks))


def _init(learner: Learner, stacks: list[Array], parameters: Values, sizes: Sizes, key: Array) -> list[Any]:
    def start(cues: Array) -> Any:
        return learner.init(parameters, sizes._replace(cues=len(cues)), key)

    return [jax.vmap(start)(stack) for stack in stacks]


def _step(
    learner: Learner, stacks: list[Array], parameters: Values, states: list[Any], trial: Trials
) -> tuple[list[Any], Beliefs]:
    def step(state: Any, cues: Array) -> tuple[Any, Beliefs]:
        return learner.step(parameters, state, trial._replace(cues=cues))

    stepped = [jax.vmap(step)(state, trial.cues[stack]) for state, stack in zip(states, stacks, strict=True)]
    places = np.argsort(np.concatenate(stacks, axis=None))

    def by_cue(*parts: Array) -> Array:
        return jnp.concatenate([part.reshape(-1, *part.shape[2:]) for part in parts])[places]

    by_stack: list[Any] = [beliefs for _, beliefs in stepped]
    beliefs: Beliefs = {"prediction": sum(each["prediction"].sum(0) for each in by_stack)}
    for quantity in learner.quantities:
        beliefs[quantity.name] = jax.tree.map(by_cue, *(each[quantity.name] for each in by_stack))
    for caution in by_stack[0].keys() & learner.cautions.keys():
        beliefs[caution] = jnp.concatenate([each[caution] for each in by_stack]).any()
    return [state for state, _ in stepped], beliefs
