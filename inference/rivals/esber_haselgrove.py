"""Esber & Haselgrove (2011): a cue is salient for all that it predicts, an outcome or its omission.

A cue has an excitatory weight E and an inhibitory one I, each held within [0, 1], and is itself expected to a degree e.

    α_i = φ + E_i + I_i − k·e_i                R = y − Σ_i x_i (E_i − I_i)
    if R > 0:  E_i ← E_i + x_i·α_i·β_E↑·R      I_i ← I_i − x_i·α_i·β_I↓·R
    if R < 0:  E_i ← E_i − x_i·α_i·β_E↓·|R|    I_i ← I_i + x_i·α_i·β_I↑·|R|
    e_i ← e_i + β_e·(x_i − e_i)

An uncertain outcome raises both weights, and so the salience, provided that β_E↑·β_I↑ > β_E↓·β_I↓.
"""

from typing import NamedTuple

import jax.numpy as jnp

from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.input_checks import refuse_beyond_one
from cuewise.inference.learner import Beliefs, Learner
from cuewise.inference.quantities import ATTENTION, WEIGHT
from cuewise.inference.response import RESPONSE_SCALE


class State(NamedTuple):
    excitation: Array  # (cue, outcome) E
    inhibition: Array  # (cue, outcome) I
    expected: Array  # (cue,) e


def init(parameters: Values, sizes: Sizes, key: Array) -> State:
    nothing = jnp.zeros((sizes.cues, sizes.outcomes))
    return State(nothing, nothing, jnp.zeros(sizes.cues))


def step(parameters: Values, state: State, trial: Trials) -> tuple[State, Beliefs]:
    excitation, inhibition, expected = state
    weight = excitation - inhibition
    prediction = trial.cues @ weight
    error = trial.feedback * (trial.outcomes - prediction)

    # Salience grows with a cue's weights on all the outcomes, and falls as the cue is expected.
    acquired = (excitation + inhibition).sum(1)
    salience = jnp.maximum(parameters["first_attention"] + acquired - parameters["habituation"] * expected, 0)

    # Each weight has one rate for rising, and another for falling.
    change = jnp.outer(salience * trial.cues, error)
    excitatory_rate = jnp.where(error > 0, parameters["excitation_rise"], parameters["excitation_fall"])
    inhibitory_rate = jnp.where(error > 0, parameters["inhibition_fall"], parameters["inhibition_rise"])

    learned = State(
        jnp.clip(excitation + excitatory_rate * change, 0, 1),
        jnp.clip(inhibition - inhibitory_rate * change, 0, 1),
        expected + trial.feedback.any() * parameters["habituation_rate"] * (trial.cues - expected),
    )
    return learned, {"prediction": prediction, "weight": weight, "attention": salience}


def _rate(name: str, default: float, meaning: str) -> Parameter:
    return Parameter(name, default, meaning, "[0, 1]", (0.005, 0.5), scale="log")


ESBER_HASELGROVE = Learner(
    name="esber-haselgrove",
    summary="A cue's salience is the sum of its excitatory and inhibitory weights (Esber & Haselgrove, 2011)",
    citation="Esber & Haselgrove, 2011",
    model=None,
    parameters=(
        _rate("excitation_rise", 0.05, "β_E↑, the rate at which E rises"),
        _rate("excitation_fall", 0.04, "β_E↓, at which it falls"),
        _rate("inhibition_rise", 0.03, "β_I↑, at which I rises"),
        _rate("inhibition_fall", 0.02, "β_I↓, at which it falls"),
        Parameter("first_attention", 0.5, "φ, the salience of a new cue", "[0, inf)", (0.05, 1), scale="linear"),
        Parameter("habituation", 0.2, "k, the salience that an expected cue loses", "[0, inf)", (0, 1), scale="linear"),
        _rate("habituation_rate", 0.05, "β_e, how fast a cue comes to be expected"),
        RESPONSE_SCALE,
    ),
    init=init,
    step=step,
    quantities=(WEIGHT, ATTENTION._replace(title="Attention (salience)")),
    check=lambda parameters, trials: refuse_beyond_one("esber-haselgrove", trials),
)
