"""Mackintosh (1975): a cue gains attention when it predicts the outcome better than all the others together do.

The paper gives only the direction of the change, so this is the linear rule of Le Pelley et al. (2016). With
own_i = w_i·x_i and z = Σ own, each cue learns from its own error, not from the shared one:

    w_i ← w_i + θ·α_i·x_i·(y − own_i)
    α_i ← clip(α_i + θ_α·x_i·(|y − (z − own_i)| − |y − own_i|), .1, 1)
"""

import jax.numpy as jnp

from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Trials
from cuewise.inference.input_checks import refuse_negative_cues
from cuewise.inference.learner import Beliefs, Learner
from cuewise.inference.quantities import ATTENTION, WEIGHT
from cuewise.inference.response import RESPONSE_SCALE
from cuewise.inference.rivals.parts import over_outcomes
from cuewise.inference.rivals.pearce_hall import State, init


def step(parameters: Values, state: State, trial: Trials) -> tuple[State, Beliefs]:
    weight, attention = state
    own = weight * trial.cues[:, None]
    prediction = own.sum(0)

    # How far the outcome is from each cue's own prediction, and from that of the rest.
    own_error = trial.outcomes - own
    rest_error = trial.outcomes - (prediction - own)
    advantage = over_outcomes(abs(rest_error) - abs(own_error), trial)

    learned = State(
        weight + parameters["rate"] * (attention * trial.cues)[:, None] * trial.feedback * own_error,
        jnp.clip(attention + parameters["attention_rate"] * trial.cues * advantage, 0.1, 1),
    )
    return learned, {"prediction": prediction, "weight": weight, "attention": attention}


def check(parameters: Values, trials: Trials) -> None:
    refuse_negative_cues("mackintosh", trials)


MACKINTOSH = Learner(
    name="mackintosh",
    summary="The best predictor gains attention (Mackintosh, 1975)",
    citation="Mackintosh, 1975; Le Pelley et al., 2016",
    model=None,
    parameters=(
        Parameter("rate", 0.3, "θ, the learning rate", "[0, inf)", (0.01, 1), scale="log"),
        Parameter("attention_rate", 0.1, "θ_α, how fast attention changes", "[0, inf)", (0.01, 1), scale="log"),
        Parameter("first_attention", 0.3, "α before any learning", "[0.1, 1]", (0.1, 1), scale="linear"),
        RESPONSE_SCALE,
    ),
    init=init,
    step=step,
    quantities=(WEIGHT, ATTENTION._replace(title="Attention (associability)")),
    check=check,
)
