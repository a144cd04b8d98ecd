"""Le Pelley's (2004) hybrid: a cue's learning rate is Mackintosh's attention α times Pearce and Hall's salience σ.

With w = E − I, own_i = w_i·x_i, z = Σ own, rest_i = z − own_i and R = y − z, for the present cues:

    if R > 0:  E_i ← E_i + α_i·σ_i·β⁺·x_i·(1 − w_i)·|R|        α_i ← α_i + θ_E·(|y − rest_i| − |y − own_i|)
    if R < 0:  I_i ← I_i + α_i·σ_i·β⁻·x_i·(1 + w_i)·|R|        α_i ← α_i + θ_I·(||R| + rest_i| − ||R| + own_i|)
    σ_i ← γ·|R| + (1 − γ)·σ_i

Then α is held within [.05, 1], and σ within [.5, 1]. With σ at 1 and γ = 0, it is the extended Mackintosh model.
"""

from typing import NamedTuple

import jax.numpy as jnp

from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.input_checks import refuse_beyond_one
from cuewise.inference.learner import Beliefs, Learner
from cuewise.inference.quantities import ATTENTION, CUE, WEIGHT, Quantity
from cuewise.inference.response import RESPONSE_SCALE
from cuewise.inference.rivals.parts import over_outcomes, track

SALIENCE = Quantity("salience", (CUE,), "Salience (σ)", "positive")


class State(NamedTuple):
    weight: Array  # (cue, outcome) E − I
    attention: Array  # (cue,) α
    salience: Array  # (cue,) σ


def init(parameters: Values, sizes: Sizes, key: Array) -> State:
    attention = jnp.full(sizes.cues, parameters["first_attention"], float)
    salience = jnp.full(sizes.cues, parameters["first_salience"], float)
    return State(jnp.zeros((sizes.cues, sizes.outcomes)), attention, salience)


def step(parameters: Values, state: State, trial: Trials) -> tuple[State, Beliefs]:
    weight, attention, salience = state
    own = weight * trial.cues[:, None]
    prediction = own.sum(0)
    rest = prediction - own
    error = trial.feedback * (trial.outcomes - prediction)

    # Each weight learns from the shared error, and more slowly as it nears 1 or −1.
    rate = jnp.where(error > 0, parameters["rate"] * (1 - weight), parameters["inhibitory_rate"] * (1 + weight))
    change = (attention * salience * trial.cues)[:, None] * rate * error

    # Attention goes to the cue that best predicts the outcome, or its omission.
    as_excitor = parameters["attention_rate"] * (abs(trial.outcomes - rest) - abs(trial.outcomes - own))
    as_inhibitor = parameters["inhibitory_attention_rate"] * (abs(rest - error) - abs(own - error))
    advantage = over_outcomes((error > 0) * as_excitor + (error < 0) * as_inhibitor, trial)

    # Salience follows surprise.
    surprise = over_outcomes(abs(error), trial)

    learned = State(
        weight + change,
        jnp.clip(attention + (trial.cues > 0) * advantage, 0.05, 1),
        jnp.clip(track(salience, surprise, parameters["salience_rate"], trial), 0.5, 1),
    )
    return learned, {"prediction": prediction, "weight": weight, "attention": attention, "salience": salience}


LE_PELLEY_HYBRID = Learner(
    name="le-pelley-hybrid",
    summary="Mackintosh's attention times Pearce and Hall's (Le Pelley, 2004)",
    citation="Le Pelley, 2004",
    model=None,
    parameters=(
        Parameter("rate", 0.3, "β⁺, the rate of excitatory learning", "[0, 1]", (0.01, 1), scale="log"),
        Parameter("inhibitory_rate", 0.1, "β⁻, the rate of inhibitory learning", "[0, 1]", (0.01, 1), scale="log"),
        Parameter(
            "attention_rate",
            0.3,
            "θ_E, how fast α changes after too low a prediction",
            "[0, inf)",
            (0.01, 1),
            scale="log",
        ),
        Parameter(
            "inhibitory_attention_rate", 0.1, "θ_I, the same after too high a one", "[0, inf)", (0.01, 1), scale="log"
        ),
        Parameter("salience_rate", 0.15, "γ, how fast σ follows surprise", "[0, 1]", (0.01, 1), scale="log"),
        Parameter("first_attention", 0.9, "α before any learning", "[0.05, 1]", (0.1, 1), scale="linear"),
        Parameter("first_salience", 0.9, "σ before any learning", "[0.5, 1]", (0.5, 1), scale="linear"),
        RESPONSE_SCALE,
    ),
    init=init,
    step=step,
    quantities=(WEIGHT, ATTENTION._replace(title="Attention (α)"), SALIENCE),
    check=lambda parameters, trials: refuse_beyond_one("le-pelley-hybrid", trials),
    differentiable=False,  # attention changes by another rule, and so jumps, where R crosses 0
)
