"""A particle filter for the shared-variance model: the other method that Paskewitz & Jones expect to agree.

Each particle is one guess at the precisions λ = τ⁻² of all the cues; given it, the weights are known exactly.
After feedback, particles are resampled by how well they predicted it. Since λ never changes, resampling alone
would soon leave copies of one guess, so each particle then takes one MCMC sweep, which needs only the
sufficient statistics. The work per trial does not grow with the number of trials.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.stats import norm

from cuewise.generative import limits
from cuewise.generative.errors import InputError
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.learner import Belief, Beliefs, Learner
from cuewise.inference.regression.gaussian import Statistics
from cuewise.inference.response import RESPONSE_SCALE
from cuewise.inference.shared_variance.posterior.cue_groups import attention_moments
from cuewise.inference.shared_variance.posterior.marginal_likelihood import Weights, condition
from cuewise.inference.shared_variance.posterior.model import SHARED_VARIANCE
from cuewise.inference.shared_variance.posterior.precision_moves import STRETCHING, Noise, Prior, sweep

PARTICLES = Parameter("particles", 1000, "how many guesses at the precisions it holds", "[1, 1e6]", static=True)
MEMORY_SHARE = 0.12  # for the particles' covariance matrices


class State(NamedTuple):
    statistics: Statistics
    precision: Array  # (cue, particle)
    key: Array


def init(parameters: Values, sizes: Sizes, key: Array) -> State:
    key, start = jax.random.split(key)
    gamma = jax.random.gamma(start, parameters["precision_shape"], (sizes.cues, parameters["particles"]))
    return State(Statistics.empty(sizes), gamma / parameters["precision_rate"], key)


def step(parameters: Values, state: State, trial: Trials) -> tuple[State, Beliefs]:
    xy, xx, met = _by_cue(state.statistics)
    weights, _ = condition(xy, xx, state.precision)
    prediction = jnp.einsum("i,ijp->jp", trial.cues, weights.mean)
    beliefs = {"prediction": prediction.mean(1), **_average(parameters, weights, met[..., 0])}

    key, resampling, moving = jax.random.split(state.key, 3)
    spread = jnp.einsum("i,k,ikjp->jp", trial.cues, trial.cues, weights.covariance) + parameters["noise_variance"]
    fit = (trial.feedback[:, None] * norm.logpdf(trial.outcomes[:, None], prediction, jnp.sqrt(spread))).sum(0)
    evenly = (jnp.arange(len(fit)) + jax.random.uniform(resampling)) / len(fit)
    survivors = state.precision[:, jnp.searchsorted(jax.nn.softmax(fit).cumsum()[:-1], evenly)]

    statistics = state.statistics.learn(trial, parameters["noise_variance"])
    moved = _move(parameters, statistics, survivors, moving)
    return State(statistics, jnp.where(trial.feedback.any(), moved, state.precision), key), beliefs


def _by_cue(statistics: Statistics) -> tuple[Array, Array, Array]:
    """T0, T1 and which weights have data, with the axes that `collapsed` uses."""
    xx = statistics.xx.transpose(1, 2, 0)[..., None]
    return statistics.xy.T[..., None], xx, jnp.einsum("iijp->ijp", xx) > 0


def _average(parameters: Values, weights: Weights, met: Array) -> Beliefs:
    first, second = (each.mean(1) for each in attention_moments(parameters, met, weights.mean, weights.variance))
    variance = jnp.where(met, weights.variance.mean(2) + weights.mean.var(2), first[:, None])
    return {
        "weight": Belief(weights.mean.mean(2), jnp.sqrt(variance)),
        "attention": Belief(first, jnp.sqrt(second - first**2)),
    }


def _move(parameters: Values, statistics: Statistics, precision: Array, key: Array) -> Array:
    xy, xx, met = _by_cue(statistics)
    alone = xy / jnp.where(met, jnp.einsum("iijp->ijp", xx), 1)  # the weights, if one cue explained everything
    prior = Prior.of(parameters, parameters["precision_rate"] + (alone**2).max(0).sum())
    (cues, particles) = precision.shape
    keys = jax.random.split(key, 3)
    uniform = jax.random.uniform(keys[0], (4, cues + 4, particles))
    places = jnp.arange(cues)[:, None]
    (first, second) = (cues * uniform[0, :2]).astype(int)
    pair = (places == first) | (places == second)
    stretching = uniform[0, 2] < STRETCHING
    shapes = prior.shape + jnp.stack([0 * met.sum(1), met.sum(1)]) / 2
    fresh, gamma = jax.random.gamma(keys[1], shapes, (2, cues, particles))
    flat = jnp.exp(prior.low + (prior.high - prior.low) * uniform[1, :cues])
    noise = Noise(
        order=jnp.where(pair & ~stretching, first + second - places, places),
        stretch=(pair & stretching) * (prior.high - prior.low) * (2 * uniform[0, 3] - 1),
        proposal=jnp.where(uniform[2, :cues] < 0.5, flat, fresh / prior.rate),
        threshold=-jnp.log1p(-uniform[3, : cues + 1]),
        normal=jax.random.normal(keys[2], (*xy.shape[:2], particles)),
        gamma=gamma,
    )
    return sweep(prior, xy, xx, met, precision, noise)[0]


def check(parameters: Values, trials: Trials) -> None:
    SHARED_VARIANCE.check(parameters, trials)
    most = limits.room(trials.sizes.cues**2 * trials.sizes.outcomes, MEMORY_SHARE)
    if parameters["particles"] > most:
        raise InputError(f"{parameters['particles']:,} particles do not fit in memory; this design allows {most:,}")


DERIVED_ATTENTION_PARTICLES = Learner(
    name="derived-attention-particles",
    summary="A particle filter for the shared-variance model",
    model=SHARED_VARIANCE,
    parameters=(*SHARED_VARIANCE.parameters, RESPONSE_SCALE, PARTICLES),
    init=init,
    step=step,
    quantities=SHARED_VARIANCE.quantities,
    check=check,
    random=True,
    differentiable=False,
)
