"""The learner for shared variance with drifting weights (Paskewitz & Jones, 2023, footnote 3).

The model is declared in `generative/models/drifting.py`.

The obstacle is that a Kalman filter needs τ² before trial 1, and cannot revise it later. So the filter here is run
for every starting weight at once: given w(0), the belief about w(t) is Normal(A·w(0) + m, P). A trial then acts on
w(0) as an ordinary regression would, with cues Aᵀx, outcome y − x·m and noise xᵀPx + σ². That step is exact, and
Algorithm 5 runs on its statistics unchanged.
"""

from typing import NamedTuple

import jax.numpy as jnp

from cuewise.generative.models.drifting import DRIFT, drifting_shared_variance
from cuewise.generative.models.regression import NOISE_VARIANCE
from cuewise.generative.models.shared_variance import PRECISION_RATE, PRECISION_SHAPE
from cuewise.inference import extending as cw
from cuewise.inference.extending import Array, Attention, Gaussian, Statistics, Trials, Values
from cuewise.inference.extensions.base import SHARED_VARIANCE, learner_of
from cuewise.inference.extensions.posterior.drifting import DRIFT_INTEGRATED_OUT


class State(NamedTuple):
    attention: Attention
    statistics: Statistics  # about w(0)
    carried: Array  # (outcome, cue, cue) A
    drift: Gaussian  # m and P


def init(parameters: Values, sizes: cw.Sizes, key: Array) -> State:
    identity = Gaussian.prior(1.0, sizes).covariance
    return State(Attention.prior(parameters, sizes), Statistics.empty(sizes), identity, Gaussian.prior(0.0, sizes))


def step(parameters: Values, state: State, trial: Trials) -> tuple[State, cw.Beliefs]:
    attention, statistics, carried, drift = state
    drift = drift._replace(covariance=drift.covariance + parameters["drift_variance"] * jnp.eye(len(trial.cues)))
    attention = attention.update(parameters, trial, attention.posterior(statistics))
    start = attention.weights
    now = Gaussian(
        (carried * start.mean[:, None]).sum(-1) + drift.mean, carried @ start.covariance @ carried.mT + drift.covariance
    )

    cues = trial.cues @ carried
    cross_covariance = drift.covariance @ trial.cues
    inverse_variance = (trial.feedback / (cross_covariance @ trial.cues + parameters["noise_variance"]))[:, None]
    statistics = Statistics(
        statistics.xy + inverse_variance * cues * (trial.outcomes - drift.mean @ trial.cues)[:, None],
        statistics.xx + (inverse_variance * cues)[..., None] * cues[:, None],
    )
    carried -= (inverse_variance * cross_covariance)[..., None] * cues[:, None]
    drift = drift.learn(trial, parameters["noise_variance"])
    return State(attention, statistics, carried, drift), attention.beliefs(trial, now)


def check(parameters: Values, trials: Trials) -> None:
    """The drift widens the weights as a larger β would, so the same limit on rounding error applies."""
    drifted = parameters["drift_variance"] * trials.sizes.trials * parameters["precision_shape"]
    SHARED_VARIANCE.check(parameters, trials)
    SHARED_VARIANCE.check({**parameters, "precision_rate": parameters["precision_rate"] + drifted}, trials)


MODEL = cw.Model(
    name="drifting-shared-variance",
    summary="Shared variance, with weights that take a random step on every trial",
    citation="after Paskewitz & Jones, 2023",
    declaration=drifting_shared_variance,
    parameters=(PRECISION_SHAPE, PRECISION_RATE, NOISE_VARIANCE, DRIFT),
    quantities=SHARED_VARIANCE.quantities,
    samplers=(DRIFT_INTEGRATED_OUT,),
    check=check,
    moments=SHARED_VARIANCE.moments,
)

DRIFTING_ATTENTION = learner_of(
    MODEL,
    name="drifting-attention",
    summary="Algorithm 5 on the starting weights, with a Kalman filter for their drift",
    init=init,
    step=step,
)
