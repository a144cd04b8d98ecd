"""ALCOVE (Kruschke, 1992): exemplars learn their categories, and attention stretches the dimensions that matter.

Each cue is a dimension, on which absence is 0. With exemplars h, and attention α that starts equal and sums to 1:

    u_e = exp(−c·(Σ_i α_i·|h_ei − x_i|^r)^(1/r))        z_j = Σ_e w_ej·u_e
    t_j = max(1, z_j) for an outcome that came, and min(−1, z_j) for the others
    w_ej ← w_ej + λ_w·(t_j − z_j)·u_e
    α_i ← max(0, α_i − λ_α·c·Σ_e Σ_j (t_j − z_j)·w_ej·u_e·|h_ei − x_i|)

The last line is the gradient for r = 1, the city-block distance. As in catlearn, it serves for r = 2 as well.
"""

from dataclasses import replace
from typing import NamedTuple

import jax.numpy as jnp

from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.input_checks import refuse
from cuewise.inference.learner import Beliefs, Learner
from cuewise.inference.quantities import ATTENTION
from cuewise.inference.response import RESPONSE_SCALE
from cuewise.inference.rivals.exemplars import Exemplars, check_memory, with_fast_path
from cuewise.inference.rivals.parts import power


class State(NamedTuple):
    exemplars: Exemplars
    weight: Array  # (exemplar, outcome) w
    attention: Array  # (cue,) α


def init(parameters: Values, sizes: Sizes, key: Array) -> State:
    weight = jnp.zeros((sizes.trials, sizes.outcomes))
    return State(Exemplars.empty(sizes), weight, jnp.ones(sizes.cues) / sizes.cues)


def step(parameters: Values, state: State, trial: Trials) -> tuple[State, Beliefs]:
    _, weight, attention = state
    specificity = parameters["specificity"]

    # Exemplars answer by their nearness on the attended dimensions.
    exemplars = state.exemplars.including(trial)
    gaps = abs(exemplars.cues - trial.cues)
    distance = gaps @ attention if parameters["distance"] == "city-block" else power(gaps**2 @ attention, 0.5)
    activation = exemplars.used * jnp.exp(-specificity * distance)
    output = activation @ weight

    # A humble teacher, who finds no error in an output beyond its target.
    target = jnp.where(trial.outcomes > 0, jnp.maximum(output, 1), jnp.minimum(output, -1))
    error = trial.feedback * (target - output)

    slope = -specificity * (activation * (weight @ error)) @ gaps
    learned = State(
        exemplars,
        weight + parameters["rate"] * jnp.outer(activation, error),
        jnp.maximum(attention + parameters["attention_rate"] * slope, 0),
    )
    # ALCOVE is undecided at 0, and the response rule at ½. The shift changes no choice among several outcomes.
    return learned, {"prediction": output + 0.5, "attention": attention}


def check(parameters: Values, trials: Trials) -> None:
    refuse("alcove", "outcomes of 0 or 1", trials.outcomes, (trials.outcomes != 0) & (trials.outcomes != 1))
    check_memory("alcove", trials)


ALCOVE = with_fast_path(
    Learner(
        name="alcove",
        summary="Exemplars, with learned attention to dimensions (Kruschke, 1992)",
        citation="Kruschke, 1992",
        model=None,
        parameters=(
            Parameter("rate", 0.0754, "λ_w, the learning rate", "[0, inf)", (0.01, 1), scale="log"),
            Parameter("attention_rate", 0.9856, "λ_α, how fast attention changes", "[0, inf)", (0.001, 1), scale="log"),
            Parameter(
                "specificity", 5.8219, "c, how narrowly exemplars generalise", "[0, inf)", (0.5, 20), scale="log"
            ),
            Parameter(
                "distance", "city-block", "how dimensions combine", choices=("city-block", "euclidean"), static=True
            ),
            replace(RESPONSE_SCALE, default=1.9539),
        ),
        init=init,
        step=step,
        quantities=(ATTENTION._replace(title="Attention (to each dimension)"),),
        check=check,
    )
)
