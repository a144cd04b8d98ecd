"""The learner for shared variance with change points (Paskewitz & Jones, 2023, discussion).

The model is declared in `generative/models/change_points.py`.

The exact posterior is a mixture over when the changes came. The learner keeps one belief instead. After feedback it
finds the probability p that the weights have just changed, and forgets that share of its statistics, so a surprise
raises the learning rate. What the forgotten share said about τ² is kept, as an addition to the prior.
"""

from typing import NamedTuple

import jax.numpy as jnp

from cuewise.generative.models.change_points import CHANGE, change_point_shared_variance
from cuewise.generative.models.regression import NOISE_VARIANCE
from cuewise.generative.models.shared_variance import PRECISION_RATE, PRECISION_SHAPE
from cuewise.inference import extending as cw
from cuewise.inference.extending import Array, Attention, Gaussian, Statistics, Trials, Values
from cuewise.inference.extensions.base import SHARED_VARIANCE, learner_of
from cuewise.inference.extensions.posterior.change_points import SEGMENTS


class State(NamedTuple):
    attention: Attention
    statistics: Statistics
    unchanged: Array  # () the probability of no change since the last feedback
    shape: Array  # (cue,) α, and what forgotten weights have added to it
    rate: Array  # (cue,) β, likewise


def init(parameters: Values, sizes: cw.Sizes, key: Array) -> State:
    attention = Attention.prior(parameters, sizes)
    return State(attention, Statistics.empty(sizes), jnp.ones(()), attention.shape, attention.rate)


def log_density(weights: Gaussian, trial: Trials, noise_variance: Array) -> Array:
    """Of this trial's feedback, up to a constant."""
    variance = weights.covariance @ trial.cues @ trial.cues + noise_variance
    return (
        -(trial.feedback * ((trial.outcomes - weights.mean @ trial.cues) ** 2 / variance + jnp.log(variance))).sum() / 2
    )


def step(parameters: Values, state: State, trial: Trials) -> tuple[State, cw.Beliefs]:
    attention, statistics, unchanged, shape, rate = state
    unchanged *= 1 - parameters["change_probability"]
    precision = attention.precision
    noise = parameters["noise_variance"]
    attention = attention.update(
        {"precision_shape": shape, "precision_rate": rate}, trial, attention.posterior(statistics)
    )
    old = attention.weights
    new = Gaussian(jnp.zeros_like(old.mean), jnp.broadcast_to(jnp.diag(1 / precision), old.covariance.shape))
    apart = unchanged * old.mean[..., None] * old.mean[:, None]
    either = Gaussian(unchanged * old.mean, unchanged * old.covariance + (1 - unchanged) * (new.covariance + apart))

    odds = jnp.exp(jnp.clip(log_density(new, trial, noise) - log_density(old, trial, noise), -200, 200))
    changed = trial.feedback.any() * (1 - unchanged) * odds / ((1 - unchanged) * odds + unchanged)
    # A forgotten weight counts towards τ² only as far as data had determined it.
    shape += changed * (trial.possible @ (1 - precision * old.variance)) / 2
    rate += changed * (trial.possible @ old.mean**2) / 2
    statistics = Statistics(*((1 - changed) * part for part in statistics)).learn(trial, noise)
    unchanged = jnp.where(trial.feedback.any(), 1, unchanged)
    return State(attention, statistics, unchanged, shape, rate), attention.beliefs(trial, either)


def moments(parameters: Values, trials: Trials) -> dict[str, Array]:
    """Any weight may just have been redrawn, and then it has the tails of one without data."""
    shape = SHARED_VARIANCE.moments(parameters, trials)
    return {**shape, "weight": 2 * shape["attention"][:, None]} if parameters["change_probability"] else dict(shape)


MODEL = cw.Model(
    name="change-point-shared-variance",
    summary="Shared variance, with weights that are now and then redrawn from their prior",
    citation="after Paskewitz & Jones, 2023",
    declaration=change_point_shared_variance,
    parameters=(PRECISION_SHAPE, PRECISION_RATE, NOISE_VARIANCE, CHANGE),
    quantities=SHARED_VARIANCE.quantities,
    samplers=(SEGMENTS,),
    check=SHARED_VARIANCE.check,
    moments=moments,
)

CHANGE_POINT_ATTENTION = learner_of(
    MODEL,
    name="change-point-attention",
    summary="Algorithm 5, forgetting as much as it believes that the weights have changed",
    init=init,
    step=step,
)
