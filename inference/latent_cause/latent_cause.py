"""The algorithm of Gershman, Monfils, Norman & Niv (2017): local MAP, with passes of expectation–maximisation.

It predicts z = Σ_k L_k x·w_k / Σ_k L_k, where L_k = P(k)·P(cues | k). After feedback it makes one pass for each unit of
time until the next trial, up to `most_passes`:

    q_k ∝ L_k · Normal(y; x·w_k, σ²)        w_k ← w_k + η q_k (y − x·w_k) x

The trial then joins the cause with the largest q, for good. A new cause that it does not join keeps what it learned.

How long that pause was is known only when it ends, so each step begins by learning from the trial before.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.nn import softmax
from jax.scipy.stats import norm

from cuewise.generative.models.latent_cause import (
    CONCENTRATION,
    CUE_VARIANCE,
    MOST_CAUSES,
    OUTCOME_VARIANCE,
    RECENCY,
    Causes,
)
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.latent_cause.model import CAUSES, LATENT_CAUSE_MODEL
from cuewise.inference.learner import Beliefs, Learner
from cuewise.inference.quantities import OUTCOME, Quantity
from cuewise.inference.response import RESPONSE_SCALE

FEAR = Quantity("fear", (OUTCOME,), "The authors' response, Φ((z − .02) / .01)")
THRESHOLD, STEEPNESS = 0.02, 0.01


class State(NamedTuple):
    causes: Causes
    weight: Array  # (cause, outcome, cue)
    last: Trials  # the trial that is still to be learned from
    log_by_cues: Array  # (cause,) log L on that trial


def init(parameters: Values, sizes: Sizes, key: Array) -> State:
    most = parameters["most_causes"]
    never = jnp.zeros(sizes.outcomes, bool)
    blank = Trials(jnp.zeros(sizes.cues), jnp.zeros(sizes.outcomes), never, never, jnp.zeros(()))
    return State(Causes.none(sizes, most), jnp.zeros((most, sizes.outcomes, sizes.cues)), blank, jnp.zeros(most))


def ruminate(parameters: Values, state: State, pause: Array) -> tuple[Causes, Array]:
    """The causes and their weights, once the last trial has been learned from."""
    causes, weight, last, log_by_cues = state

    def one_pass(_: int, before: tuple[Array, Array]) -> tuple[Array, Array]:
        weight, _ = before
        error = last.feedback * (last.outcomes - weight @ last.cues)
        share = softmax(log_by_cues - (error**2).sum(1) / (2 * parameters["noise_variance"]))
        return weight + parameters["rate"] * (share[:, None] * error)[..., None] * last.cues, share

    passes = jnp.clip(jnp.floor(pause + 0.5), 1, parameters["most_passes"]).astype(int)
    weight, share = jax.lax.fori_loop(0, passes, one_pass, (weight, softmax(log_by_cues)))
    return causes.plus(last, share.argmax()), weight


def step(parameters: Values, state: State, trial: Trials) -> tuple[State, Beliefs]:
    causes, weight = ruminate(parameters, state, trial.time - state.last.time)

    log_prior = causes.log_prior(trial.time, parameters["concentration"], parameters["recency"])
    log_by_cues = log_prior + causes.cues(parameters["cue_variance"]).log_prob(trial.cues).sum(1)
    prediction = softmax(log_by_cues) @ (weight @ trial.cues)

    beliefs = {"prediction": prediction, "causes": causes.count, "fear": norm.cdf(prediction, THRESHOLD, STEEPNESS)}
    return State(causes, weight, trial._replace(name_codes=None), log_by_cues), beliefs


LATENT_CAUSE = Learner(
    name="latent-cause",
    summary="Each trial joins its most probable cause, and each cause has its own delta rule (Gershman et al., 2017)",
    citation="Gershman et al., 2017",
    model=LATENT_CAUSE_MODEL,
    parameters=(
        Parameter("rate", 0.3, "η, the rate of learning", "[0, inf)", (0.01, 1), scale="log"),
        CONCENTRATION,
        RECENCY,
        CUE_VARIANCE,
        OUTCOME_VARIANCE,
        RESPONSE_SCALE,
        Parameter("most_passes", 3, "over a trial, if the next is that far off", "[1, 1000]", static=True),
        MOST_CAUSES,
    ),
    init=init,
    step=step,
    quantities=(CAUSES, FEAR),
    check=LATENT_CAUSE_MODEL.check,
    differentiable=False,  # the predictions jump wherever a parameter changes an assignment
)
