"""EXIT (Kruschke, 2001): attention shifts away from cues that cause error, and exemplars learn to repeat the shift.

A bias cue joins every trial. With saliences s, exemplars ψ, and weights V from exemplars to gains:

    u_e = exp(−c·Σ_i s_i·|ψ_ei − x_i|)        g⁰_i = x_i·s_i·exp(Σ_e V_ei·u_e)
    N = (Σ_i g_i^P)^(1/P)        a_i = g_i / N        z_j = Σ_i w_ij·a_i

    ten times:  g_i ← max(0, g_i + ρ·Σ_j (y_j − z_j)·(w_ij − a_i^(P−1)·z_j) / N),  for the present cues
    then:       w_ij ← w_ij + λ·(y_j − z_j)·a_i        V_ei ← V_ei + μ·(g_i − g⁰_i)·g⁰_i·u_e·ψ_ei
"""

from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp

from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.input_checks import refuse_negative_cues
from cuewise.inference.learner import Beliefs, Learner
from cuewise.inference.quantities import ATTENTION, OUTCOME, WEIGHT, Quantity
from cuewise.inference.response import RESPONSE_SCALE
from cuewise.inference.rivals.exemplars import Exemplars, check_memory, with_fast_path
from cuewise.inference.rivals.parts import power

SHIFTS = 10
MAX_LOG_GAIN = 100  # against overflow
BIAS_WEIGHT = Quantity("bias_weight", (OUTCOME,), "Weight of the bias cue")


class State(NamedTuple):
    weight: Array  # (cue + 1, outcome) w; the last cue is the bias
    exemplars: Exemplars
    to_gain: Array  # (exemplar, cue + 1) V


def init(parameters: Values, sizes: Sizes, key: Array) -> State:
    weight = jnp.zeros((sizes.cues + 1, sizes.outcomes))
    return State(weight, Exemplars.empty(sizes), jnp.zeros((sizes.trials, sizes.cues + 1)))


def compete(gain: Array, metric: Array) -> tuple[Array, Array, Array]:
    """Each cue's attention a; the norm N of the gains; and a^(P−1), which is how fast N grows with each gain."""
    largest = jax.lax.stop_gradient(gain.max())  # taken out and put back, so that no power overflows
    lowered = power(gain / largest, metric - 1)
    total = (lowered * gain / largest).sum()
    root = total ** (1 / metric)
    return gain / (largest * root), largest * root, lowered * root / total


def step(parameters: Values, state: State, trial: Trials) -> tuple[State, Beliefs]:
    metric = parameters["metric"]
    weight = state.weight
    salient = jnp.append(trial.cues, parameters["bias_salience"])

    # Exemplars that resemble the stimulus set the gains, and the cues compete for attention.
    exemplars = state.exemplars.including(trial)
    distance = abs(exemplars.cues - trial.cues).sum(1)
    activation = exemplars.used * jnp.exp(-parameters["specificity"] * distance)
    first_gain = salient * jnp.exp(jnp.clip(activation @ state.to_gain, -MAX_LOG_GAIN, MAX_LOG_GAIN))
    first_attention, *_ = compete(first_gain, metric)

    # After feedback, the gains descend the error.
    def shift(_: int, gain: Array) -> Array:
        attention, norm, growth = compete(gain, metric)
        output = attention @ weight
        error = trial.feedback * (trial.outcomes - output)
        slope = (weight @ error - growth * (output @ error)) / norm
        return jnp.where(salient > 0, jnp.maximum(gain + parameters["shift_rate"] * slope, 0), 0)

    gain = jax.lax.fori_loop(0, SHIFTS, shift, first_gain)

    # The weights learn with the shifted attention, and the exemplars learn the shift.
    attention, *_ = compete(gain, metric)
    error = trial.feedback * (trial.outcomes - attention @ weight)
    with_bias = jnp.pad(exemplars.cues, ((0, 0), (0, 1)), constant_values=1)
    lesson = jnp.outer(activation, (gain - first_gain) * first_gain) * with_bias
    learned = State(
        weight + parameters["rate"] * jnp.outer(attention, error),
        exemplars,
        state.to_gain + parameters["attention_rate"] * lesson,
    )
    return learned, {
        "prediction": first_attention @ weight,
        "weight": weight[:-1],
        "attention": first_attention[:-1],
        "bias_weight": weight[-1],
    }


def check(parameters: Values, trials: Trials) -> None:
    refuse_negative_cues("exit", trials)
    check_memory("exit", trials)


EXIT = with_fast_path(
    Learner(
        name="exit",
        summary="Rapid shifts of attention, which exemplars learn to repeat (Kruschke, 2001)",
        citation="Kruschke, 2001",
        model=None,
        parameters=(
            Parameter("rate", 0.222, "λ, the learning rate", "[0, inf)", (0.01, 1), scale="log"),
            Parameter(
                "shift_rate", 4.42, "ρ, how far attention shifts within a trial", "[0, inf)", (0.01, 7.5), scale="log"
            ),
            Parameter(
                "attention_rate", 1.13, "μ, how fast exemplars learn the shifts", "[0, inf)", (0.01, 2), scale="log"
            ),
            Parameter(
                "metric", 2.48, "P, which is larger where cues compete less", "[1, inf)", (1, 10), scale="linear"
            ),
            Parameter("specificity", 2.87, "c, how narrowly exemplars generalise", "[0, inf)", (0.1, 10), scale="log"),
            Parameter(
                "bias_salience",
                0.401,
                "the salience of the bias cue, where others have 1",
                search=(0.01, 1),
                scale="log",
            ),
            replace(RESPONSE_SCALE, default=4.42),
        ),
        init=init,
        step=step,
        quantities=(WEIGHT, ATTENTION._replace(title="Attention (before the shift)", view="raster"), BIAS_WEIGHT),
        check=check,
    )
)
