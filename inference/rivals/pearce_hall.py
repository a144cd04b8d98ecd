"""Pearce, Kaye & Hall (1982): a cue gains attention when what follows it is surprising.

Its weight is the difference of an excitatory and an inhibitory part, w = E − I. With R = y − x·w, for the present cues:

    if R ≥ 0:  E_i ← E_i + S·β⁺·α_i·x_i·y
    if R < 0:  I_i ← I_i + S·β⁻·α_i·x_i·|R|
    α_i ← γ·|R| + (1 − γ)·α_i

Only the difference is ever used, so only that is kept. γ = 1 is the rule of Pearce & Hall (1980).
"""

from typing import NamedTuple

import jax.numpy as jnp

from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.input_checks import refuse, refuse_negative_cues
from cuewise.inference.learner import Beliefs, Learner
from cuewise.inference.quantities import ATTENTION, WEIGHT
from cuewise.inference.response import RESPONSE_SCALE
from cuewise.inference.rivals.parts import over_outcomes, track


class State(NamedTuple):
    weight: Array  # (cue, outcome) w
    attention: Array  # (cue,) α


def init(parameters: Values, sizes: Sizes, key: Array) -> State:
    return State(jnp.zeros((sizes.cues, sizes.outcomes)), jnp.full(sizes.cues, parameters["first_attention"], float))


def step(parameters: Values, state: State, trial: Trials) -> tuple[State, Beliefs]:
    weight, attention = state
    prediction = trial.cues @ weight
    error = trial.outcomes - prediction

    # Excitation grows with the outcome itself, and inhibition with the error.
    change = jnp.where(error >= 0, parameters["rate"] * trial.outcomes, parameters["inhibitory_rate"] * error)
    surprise = over_outcomes(abs(error), trial)

    learned = State(
        weight + jnp.outer(attention * trial.cues, trial.feedback * change),
        track(attention, surprise, parameters["attention_rate"], trial),
    )
    return learned, {"prediction": prediction, "weight": weight, "attention": attention}


def check(parameters: Values, trials: Trials) -> None:
    refuse_negative_cues("pearce-hall", trials)
    refuse("pearce-hall", "outcomes of 0 or more", trials.outcomes, trials.outcomes < 0)


PEARCE_HALL = Learner(
    name="pearce-hall",
    summary="Cues that are followed by surprise gain attention (Pearce, Kaye & Hall, 1982)",
    citation="Pearce & Hall, 1980; Pearce et al., 1982",
    model=None,
    parameters=(
        Parameter("rate", 0.06, "S·β⁺, the rate of excitatory learning", "[0, inf)", (0.01, 1), scale="log"),
        Parameter("inhibitory_rate", 0.02, "S·β⁻, the rate of inhibitory learning", "[0, inf)", (0.01, 1), scale="log"),
        Parameter("attention_rate", 0.2, "γ, how fast attention follows surprise", "[0, 1]", (0.01, 1), scale="log"),
        Parameter("first_attention", 0.9, "α before any learning", "[0, inf)", (0.1, 1), scale="linear"),
        RESPONSE_SCALE,
    ),
    init=init,
    step=step,
    quantities=(WEIGHT, ATTENTION._replace(title="Attention (associability)")),
    check=check,
    differentiable=False,  # the excitatory step does not shrink with the error, so predictions jump where R is 0
)
