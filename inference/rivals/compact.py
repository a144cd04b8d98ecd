"""CompAct, Model 4 of Paskewitz & Jones (2020): cues compete for attention, and their saliences descend the error.

    g_i = max(η_i·x_i, .01)        N = (Σ_i g_i^p)^(1/p)        a_i = g_i / N        z_j = Σ_i w_ij·a_i·x_i
    w_ij ← w_ij + λ·(y_j − z_j)·a_i·x_i
    η_i ← max(η_i + μ·x_i·Σ_j (y_j − z_j)·(w_ij·x_i − z_j·a_i^(p−1)) / N, .01)

As in the authors' code, absent cues have the least gain too, so each cue that a design lists takes a little attention.
"""

from typing import NamedTuple

import jax.numpy as jnp

from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.input_checks import refuse_negative_cues
from cuewise.inference.learner import Beliefs, Learner
from cuewise.inference.quantities import ATTENTION, WEIGHT
from cuewise.inference.response import RESPONSE_SCALE
from cuewise.inference.rivals.exit import compete

FLOOR = 0.01


class State(NamedTuple):
    weight: Array  # (cue, outcome) w
    salience: Array  # (cue,) η


def init(parameters: Values, sizes: Sizes, key: Array) -> State:
    return State(jnp.zeros((sizes.cues, sizes.outcomes)), jnp.ones(sizes.cues))


def step(parameters: Values, state: State, trial: Trials) -> tuple[State, Beliefs]:
    weight, salience = state

    # The cues compete for attention, which scales both prediction and learning.
    attention, norm, growth = compete(jnp.maximum(salience * trial.cues, FLOOR), parameters["metric"])
    attended = attention * trial.cues
    prediction = attended @ weight
    error = trial.feedback * (trial.outcomes - prediction)

    # A cue gains salience if more attention to it would have made the error smaller.
    slope = (trial.cues * (weight @ error) - growth * (prediction @ error)) / norm
    learned = State(
        weight + parameters["rate"] * jnp.outer(attended, error),
        jnp.maximum(salience + parameters["attention_rate"] * trial.cues * slope, FLOOR),
    )
    return learned, {"prediction": prediction, "weight": weight, "attention": salience}


def check(parameters: Values, trials: Trials) -> None:
    refuse_negative_cues("compact", trials)


COMPACT = Learner(
    name="compact",
    summary="CompAct: cues compete for attention, which is learned from error (Paskewitz & Jones, 2020)",
    citation="Paskewitz & Jones, 2020",
    model=None,
    parameters=(
        Parameter("rate", 0.26, "λ, the learning rate", "[0, inf)", (0.01, 1), scale="log"),
        Parameter("attention_rate", 0.99, "μ, how fast saliences change", "[0, inf)", (0.01, 2), scale="log"),
        Parameter("metric", 1.0, "p, which is larger where cues compete less", "[1, inf)", (1, 10), scale="linear"),
        RESPONSE_SCALE,
    ),
    init=init,
    step=step,
    quantities=(WEIGHT, ATTENTION._replace(title="Attention (salience)")),
    check=check,
)
