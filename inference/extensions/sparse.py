"""The learner for shared variance with a spike and a slab, as limited attention (Paskewitz & Jones, 2023, discussion).

The model is declared in `generative/models/sparse.py`.

The learner is Algorithm 5 with each cue's prior variance scaled by P(g_i = 1). That probability follows from the
evidence for the cue's weights that is left once the other cues have explained what they can.
"""

from typing import NamedTuple

import jax.numpy as jnp

from cuewise.generative.models.regression import NOISE_VARIANCE
from cuewise.generative.models.shared_variance import PRECISION_RATE, PRECISION_SHAPE
from cuewise.generative.models.sparse import SLAB, sparse_shared_variance
from cuewise.inference import extending as cw
from cuewise.inference.extending import Array, Attention, Statistics, Trials, Values
from cuewise.inference.extensions.base import SHARED_VARIANCE, learner_of
from cuewise.inference.extensions.posterior.sparse import SPIKE_JUMPS

ATTENDED = cw.Quantity("attended", (cw.CUE,), "P(attended)", "probability")
ATTENTION = cw.Quantity("attention", (cw.CUE,), "Attention (τ², or 0 if ignored)")
LEAST = 1e-8  # the learner's floor for P(attended), below which the evidence for a cue is lost in rounding


class State(NamedTuple):
    attention: Attention  # given that the cue is attended
    statistics: Statistics
    attended: Array  # (cue,)


def init(parameters: Values, sizes: cw.Sizes, key: Array) -> State:
    attended = parameters["slab_probability"] * jnp.ones(sizes.cues)
    return State(Attention.prior(parameters, sizes), Statistics.empty(sizes), attended)


def step(parameters: Values, state: State, trial: Trials) -> tuple[State, cw.Beliefs]:
    attention, statistics, attended = state
    weights = attention.posterior(statistics, attended)
    precision = attention.precision
    # Each weight's belief if its own cue were attended for certain, the others staying as they are.
    variance = 1 / (1 / weights.variance - precision / attended + precision)
    mean = variance * weights.mean / weights.variance
    evidence = attention.even((mean**2 / variance + jnp.log(precision * variance)).sum(0) / 2)
    prior = parameters["slab_probability"]
    target = prior / (prior + (1 - prior) * jnp.exp(-jnp.clip(evidence, -50, 50)))
    # All cues move at once. With a whole step, two that compete would each give way to the other, by turns.
    # The rarer attention is, the sharper that competition, and the shorter the step must be.
    attended = jnp.maximum(attended + (target - attended) / (2 - jnp.log(prior)), LEAST)
    attention = attention.update(parameters, trial, weights, mean**2 + variance)

    beliefs = attention.beliefs(trial)
    slab_mean, slab_sd = beliefs["attention"]
    sd = jnp.sqrt(attended * (slab_sd**2 + (1 - attended) * slab_mean**2))
    beliefs |= {"attended": attended, "attention": cw.Belief(attended * slab_mean, sd)}
    return State(attention, statistics.learn(trial, parameters["noise_variance"]), attended), beliefs


MODEL = cw.Model(
    name="sparse-shared-variance",
    summary="Shared variance, in which some cues are ignored altogether (spike and slab)",
    citation="after Paskewitz & Jones, 2023",
    declaration=sparse_shared_variance,
    parameters=(PRECISION_SHAPE, PRECISION_RATE, NOISE_VARIANCE, SLAB),
    quantities=(cw.WEIGHT, ATTENTION, ATTENDED),
    samplers=(SPIKE_JUMPS,),
    check=SHARED_VARIANCE.check,
    moments=SHARED_VARIANCE.moments,
)

SPARSE_ATTENTION = learner_of(
    MODEL,
    name="sparse-attention",
    summary="Algorithm 5, with each cue's prior scaled by the probability that it is attended",
    init=init,
    step=step,
)
