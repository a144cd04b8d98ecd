"""A Rao-Blackwellised resample-move particle filter (Gilks & Berzuini, 2001; Chopin, 2002) for shared variance.

It is the other method that Paskewitz & Jones expect to agree. Each particle is one guess at the precisions λ = τ⁻² of
all the cues; given it, the weights are known exactly, which is the Rao-Blackwellisation. Since λ never changes,
resampling alone would soon leave copies of one guess, so each particle then takes one MCMC sweep. That needs only the
sufficient statistics, so the work per trial does not grow with the number of trials.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.stats import norm

from cuewise.generative import limits
from cuewise.generative.errors import InputError
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.jax_helpers import only_if
from cuewise.inference.learner import Belief, Beliefs, Learner
from cuewise.inference.regression.gaussian import Statistics
from cuewise.inference.resampling import resample
from cuewise.inference.response import RESPONSE_SCALE
from cuewise.inference.seeding import quick_key
from cuewise.inference.shared_variance.parts.gamma_draws import gamma
from cuewise.inference.shared_variance.posterior.cue_groups import attention_moments
from cuewise.inference.shared_variance.posterior.marginal_likelihood import Weights, condition
from cuewise.inference.shared_variance.posterior.model import SHARED_VARIANCE
from cuewise.inference.shared_variance.posterior.precision_moves import STRETCHING, Prior, Variates, sweep

PARTICLES = Parameter("particles", 1000, "how many guesses at the precisions it holds", "[1, 1e6]", static=True)
MEMORY_SHARE = 0.12  # for the particles' covariance matrices


class State(NamedTuple):
    statistics: Statistics
    precision: Array  # (cue, particle)
    key: Array


def init(parameters: Values, sizes: Sizes, key: Array) -> State:
    key, start = jax.random.split(quick_key(key))
    drawn = gamma(start, parameters["precision_shape"], (sizes.cues, parameters["particles"]))
    return State(Statistics.empty(sizes), drawn / parameters["precision_rate"], key)


def step(parameters: Values, state: State, trial: Trials) -> tuple[State, Beliefs]:
    xy, xx, met = _by_cue(state.statistics)
    weights, _ = condition(xy, xx, state.precision)
    prediction = jnp.einsum("i,ijp->jp", trial.cues, weights.mean)
    beliefs = {"prediction": prediction.mean(1), **_average(parameters, weights, met[..., 0])}

    key, resample_key, move_key = jax.random.split(state.key, 3)
    statistics = state.statistics.learn(trial, parameters["noise_variance"])

    def learn(precision: Array) -> Array:
        # 1. Weigh each particle by how well it predicted the feedback.
        shares = weigh(parameters, prediction, weights.covariance, trial)

        # 2. Resample the particles in proportion to those shares.
        survivors = precision[:, resample(shares, jax.random.uniform(resample_key))]

        # 3. Move them, so that copies part again.
        return move(parameters, statistics, survivors, move_key)

    return State(statistics, only_if(trial.feedback.any(), learn, state.precision), key), beliefs


def weigh(parameters: Values, prediction: Array, covariance: Array, trial: Trials) -> Array:
    """Each particle's share (particle,) of the feedback's probability, under y ~ Normal(x·μ, xᵀΣx + σ²)."""
    variance = jnp.einsum("i,k,ikjp->jp", trial.cues, trial.cues, covariance) + parameters["noise_variance"]
    log_likelihood = norm.logpdf(trial.outcomes[:, None], prediction, jnp.sqrt(variance))
    return jax.nn.softmax((trial.feedback[:, None] * log_likelihood).sum(0))


def move(parameters: Values, statistics: Statistics, precision: Array, key: Array) -> Array:
    """The precisions (cue, particle) after one sweep of `precision_moves`, which leaves their posterior as it is."""
    xy, xx, met = _by_cue(statistics)
    alone = xy / jnp.where(met, jnp.einsum("iijp->ijp", xx), 1)  # the weights, if one cue explained everything
    prior = Prior.of(parameters, parameters["precision_rate"] + (alone**2).max(0).sum())
    return sweep(prior, xy, xx, met, precision, _random_numbers(prior, met, precision.shape[1], key))[0]


def _random_numbers(prior: Prior, met: Array, particles: int, key: Array) -> Variates:
    """Those of one sweep, whose first move swaps or stretches a pair of cues."""
    cues, outcomes, _ = met.shape
    uniform_key, gamma_key, normal_key = jax.random.split(key, 3)
    for_pair, for_flat, for_source, for_acceptance = jax.random.uniform(uniform_key, (4, cues + 4, particles))
    for_first, for_second, for_kind_of_move, for_stretch = for_pair[:4]
    shapes = prior.shape + jnp.stack([0 * met.sum(1), met.sum(1)]) / 2
    prior_gamma, posterior_gamma = gamma(gamma_key, shapes, (2, cues, particles))

    places = jnp.arange(cues)[:, None]
    first = (cues * for_first).astype(int)
    second = (cues * for_second).astype(int)
    pair = (places == first) | (places == second)
    stretching = for_kind_of_move < STRETCHING
    flat = jnp.exp(prior.low + (prior.high - prior.low) * for_flat[:cues])
    return Variates(
        order=jnp.where(pair & ~stretching, first + second - places, places),
        stretch=(pair & stretching) * (prior.high - prior.low) * (2 * for_stretch - 1),
        proposal=jnp.where(for_source[:cues] < 0.5, flat, prior_gamma / prior.rate),
        threshold=-jnp.log1p(-for_acceptance[: cues + 1]),
        normal=jax.random.normal(normal_key, (cues, outcomes, particles)),
        gamma=posterior_gamma,
    )


def _by_cue(statistics: Statistics) -> tuple[Array, Array, Array]:
    """T0, T1 and which weights have data, with the axes that `marginal_likelihood` uses."""
    xx = statistics.xx.transpose(1, 2, 0)[..., None]
    return statistics.xy.T[..., None], xx, jnp.einsum("iijp->ijp", xx) > 0


def _average(parameters: Values, weights: Weights, met: Array) -> Beliefs:
    first, second = (each.mean(1) for each in attention_moments(parameters, met, weights.mean, weights.variance))
    variance = jnp.where(met, weights.variance.mean(2) + weights.mean.var(2), first[:, None])
    return {
        "weight": Belief(weights.mean.mean(2), jnp.sqrt(variance)),
        "attention": Belief(first, jnp.sqrt(second - first**2)),
    }


def check(parameters: Values, trials: Trials) -> None:
    SHARED_VARIANCE.check(parameters, trials)
    most = limits.room(trials.sizes.cues**2 * trials.sizes.outcomes, MEMORY_SHARE)
    if parameters["particles"] > most:
        raise InputError(f"{parameters['particles']:,} particles do not fit in memory; this design allows {most:,}")


DERIVED_ATTENTION_PARTICLES = Learner(
    name="derived-attention-particles",
    summary="A particle filter for the shared-variance model",
    citation="after Paskewitz & Jones, 2023",
    model=SHARED_VARIANCE,
    parameters=(*SHARED_VARIANCE.parameters, RESPONSE_SCALE, PARTICLES),
    init=init,
    step=step,
    quantities=SHARED_VARIANCE.quantities,
    check=check,
    random=True,
    differentiable=False,
)
