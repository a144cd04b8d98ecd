"""Algorithms 1 and 2 of Paskewitz & Jones (2023): the delta rule, without and with derived attention.

Both move the weights of the present cues along the prediction error, ŵ_j ← ŵ_j + λ·x·(y_j − ŷ_j).
Rescorla & Wagner fix λ. Le Pelley and colleagues give each cue its own, λ_i = Σ_j |ŵ_ij|, held between λ_min and 1.
"""

import jax.numpy as jnp

from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.learner import Beliefs, Learner
from cuewise.inference.quantities import ATTENTION, WEIGHT
from cuewise.inference.regression.posterior import LINEAR_REGRESSION
from cuewise.inference.response import RESPONSE_SCALE

OVERSHOOT = (
    "the weights overshoot, because the learning rates of the cues on one trial add up to more than 1. "
    "Predictions then swing past the outcome, and above 2 they grow without limit"
)


def init(parameters: Values, sizes: Sizes, key: Array) -> Array:
    return jnp.zeros((sizes.cues, sizes.outcomes))


def delta_rule(rate: Array, weight: Array, trial: Trials) -> tuple[Array, Beliefs]:
    prediction = trial.cues @ weight
    error = trial.feedback * (trial.outcomes - prediction)
    overshoot = (jnp.sum(rate * trial.cues**2) > 1 + 1e-9) & (abs(error).max() > 1e-9)
    learned = weight + jnp.outer(rate * trial.cues, error)
    return learned, {"prediction": prediction, "weight": weight, "overshoot": overshoot}


def rescorla_wagner(parameters: Values, weight: Array, trial: Trials) -> tuple[Array, Beliefs]:
    return delta_rule(parameters["rate"], weight, trial)


def le_pelley(parameters: Values, weight: Array, trial: Trials) -> tuple[Array, Beliefs]:
    attention = jnp.clip(abs(weight).sum(1), parameters["min_rate"], 1)
    learned, beliefs = delta_rule(attention, weight, trial)
    return learned, beliefs | {"attention": attention}


RESCORLA_WAGNER = Learner(
    name="rescorla-wagner",
    summary="The delta rule (Algorithm 1)",
    model=LINEAR_REGRESSION,
    parameters=(Parameter("rate", 0.3, "λ, the learning rate", "[0, inf)", (0.01, 1)), RESPONSE_SCALE),
    init=init,
    step=rescorla_wagner,
    quantities=(WEIGHT,),
    cautions={"overshoot": OVERSHOOT},
)

LE_PELLEY = Learner(
    name="le-pelley",
    summary="Derived attention: cues with large weights learn faster (Algorithm 2)",
    model=LINEAR_REGRESSION,
    parameters=(
        Parameter("min_rate", 0.1, "λ_min, the least learning rate", "[0, 1]", (0.01, 1)),
        RESPONSE_SCALE,
    ),
    init=init,
    step=le_pelley,
    quantities=(WEIGHT, ATTENTION._replace(title="Attention (learning rate)")),
    cautions={"overshoot": OVERSHOOT},
)
