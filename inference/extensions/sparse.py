"""Shared variance with a spike and a slab, as limited attention (Paskewitz & Jones, 2023, discussion).

    g_i ~ Bernoulli(π),   w_ij ~ Normal(0, g_i τ_i²),   y_j ~ Normal(x·w_j, σ²)

A cue is either attended, or ignored with all its weights at 0. Attention is g_i τ_i².

The learner is Algorithm 5 with each cue's prior variance scaled by P(g_i = 1). That probability follows from the
evidence for the cue's weights that is left once the other cues have explained what they can.
"""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro.distributions import Bernoulli, Normal

from cuewise.inference import extending as cw
from cuewise.inference.extending import Array, Attention, Statistics, Trials, Values
from cuewise.inference.extensions.base import NOISE, RATE, SHAPE, SHARED_VARIANCE, learner_of, variances
from cuewise.inference.extensions.samplers.numpy_chains import Record, Sweeps, walking
from cuewise.inference.extensions.samplers.variance_moves import Jumps, Regressions, Swept
from cuewise.inference.regression import assumptions

SLAB = cw.Parameter("slab_probability", 0.5, "π, the prior probability that a cue is attended", "[1e-6, 1]", (0.01, 1))
ATTENDED = cw.Quantity("attended", (cw.CUE,), "P(attended)", "probability")
ATTENTION = cw.Quantity("attention", (cw.CUE,), "Attention (τ², or 0 if ignored)")
LEAST = 1e-8  # the learner's floor for P(attended), below which the evidence for a cue is lost in rounding


def sparse_shared_variance(
    trials: Trials,
    precision_shape: Array = SHAPE.default,
    precision_rate: Array = RATE.default,
    noise_variance: Array = NOISE.default,
    slab_probability: Array = SLAB.default,
) -> None:
    variance, cues = variances(trials, precision_shape, precision_rate), trials.sizes.cues
    with numpyro.plate("cues", cues, dim=-2):
        chosen = numpyro.sample("chosen", Bernoulli(slab_probability))
    numpyro.deterministic("attended", 1.0 * chosen[:, 0])
    numpyro.deterministic("attention", (chosen * variance)[:, 0])
    with numpyro.plate("outcomes", trials.sizes.outcomes, dim=-1):
        with numpyro.plate("cues", cues, dim=-2):
            slab = numpyro.sample("slab", Normal(0, jnp.sqrt(variance)))
        cw.observe(trials, trials.cues @ numpyro.deterministic("weight", chosen * slab), noise_variance)


class State(NamedTuple):
    attention: Attention  # given that the cue is attended
    statistics: Statistics
    attended: Array  # (cue,)


def init(parameters: Values, sizes: cw.Sizes, key: Array) -> State:
    attended = parameters["slab_probability"] * jnp.ones(sizes.cues)
    return State(Attention.prior(parameters, sizes), Statistics.empty(sizes), attended)


def step(parameters: Values, state: State, trial: Trials) -> tuple[State, cw.Beliefs]:
    attention, statistics, attended = state
    weights, precision = attention.posterior(statistics, attended), attention.precision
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
    spread = jnp.sqrt(attended * (slab_sd**2 + (1 - attended) * slab_mean**2))
    beliefs |= {"attended": attended, "attention": cw.Belief(attended * slab_mean, spread)}
    return State(attention, statistics.learn(trial, parameters["noise_variance"]), attended), beliefs


def walk(parameters: Values, trials: Trials, rng: np.random.Generator) -> Sweeps:
    """The reference. An ignored cue is one whose τ² is 0, which `Jumps` proposes like any other value."""

    def read(swept: Swept, index: int) -> Record:
        return swept.record(trials.cues[index]) | {"attended": swept.variance > 0}

    seen = trials.feedback / parameters["noise_variance"]
    xy, xx = trials.cues.T @ (seen * trials.outcomes), np.einsum("ti,tk,tj->ikj", trials.cues, trials.cues, seen)
    jumps = Jumps(parameters, trials, rng, slab=parameters["slab_probability"])
    return (partial(read, swept) for swept in jumps.walk(Regressions.shared(xy, xx)))


MODEL = cw.Model(
    name="sparse-shared-variance",
    summary="Shared variance, in which some cues are ignored altogether (spike and slab)",
    declaration=sparse_shared_variance,
    parameters=(SHAPE, RATE, NOISE, SLAB),
    quantities=(cw.WEIGHT, ATTENTION, ATTENDED),
    # Predictions swing with the cues that are attended, so an error of .003 would take some 200,000 draws.
    samplers=(
        walking(
            "Gibbs sampling with jumps between modes",
            walk,
            max_trials=100_000,
            target_mcse=0.005,
            assumes=assumptions.sparse_shared_variance,
            ignores_order=True,
        ),
    ),
    continuous=False,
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
