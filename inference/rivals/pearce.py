"""Pearce's (1987, 1994) configural learner: each pattern of cues has a unit, and similar patterns excite it too.

Only the unit of the pattern that is shown learns:

    sim(x, k) = (x·k / (‖x‖·‖k‖))^d        z = Σ_k sim(x, k)·E_k        E_x ← E_x + β·(y − z)

A pattern with no cues resembles nothing, not even itself, so it predicts 0.
"""

from typing import NamedTuple

import jax.numpy as jnp

from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.input_checks import refuse_negative_cues
from cuewise.inference.learner import Beliefs, Learner
from cuewise.inference.response import RESPONSE_SCALE
from cuewise.inference.rivals.exemplars import Exemplars, check_memory, with_fast_path
from cuewise.inference.rivals.parts import power


class State(NamedTuple):
    patterns: Exemplars
    strength: Array  # (pattern, outcome) E


def init(parameters: Values, sizes: Sizes, key: Array) -> State:
    return State(Exemplars.empty(sizes), jnp.zeros((sizes.trials, sizes.outcomes)))


def similarity(patterns: Array, cues: Array, specificity: Array) -> Array:
    """Of each pattern (pattern, cue) to these cues."""
    lengths = jnp.linalg.norm(patterns, axis=1) * jnp.linalg.norm(cues)
    return power(patterns @ cues / jnp.where(lengths > 0, lengths, 1), specificity)


def step(parameters: Values, state: State, trial: Trials) -> tuple[State, Beliefs]:
    patterns = state.patterns.including(trial)
    prediction = similarity(patterns.cues, trial.cues, parameters["specificity"]) @ state.strength

    error = trial.feedback * (trial.outcomes - prediction)
    strength = state.strength + parameters["rate"] * jnp.outer(patterns.matching(trial), error)
    return State(patterns, strength), {"prediction": prediction}


def check(parameters: Values, trials: Trials) -> None:
    refuse_negative_cues("pearce", trials)
    check_memory("pearce", trials)


PEARCE = with_fast_path(
    Learner(
        name="pearce",
        summary="Whole patterns are learned, and generalise by their shared cues (Pearce, 1987)",
        citation="Pearce, 1987; Pearce, 1994",
        model=None,
        parameters=(
            Parameter("rate", 0.1, "β, the learning rate", "[0, inf)", (0.01, 1), scale="log"),
            Parameter("specificity", 2.0, "d, how narrowly patterns generalise", search=(1, 10), scale="linear"),
            RESPONSE_SCALE,
        ),
        init=init,
        step=step,
        check=check,
    )
)
