"""Shared variance with drifting weights (Paskewitz & Jones, 2023, footnote 3).

    w_ij(0) ~ Normal(0, τ_i²),   w_ij(t) ~ Normal(w_ij(t − 1), q),   y_j ~ Normal(x·w_j(t), σ²)

The obstacle is that a Kalman filter needs τ² before trial 1, and cannot revise it later. So the filter here is run
for every starting weight at once: given w(0), the belief about w(t) is Normal(A·w(0) + m, P). A trial then acts on
w(0) as an ordinary regression would, with cues Aᵀx, outcome y − x·m and noise xᵀPx + σ². That step is exact, and
Algorithm 5 runs on its statistics unchanged.
"""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro.distributions import Normal

from cuewise.inference import extending as cw
from cuewise.inference.extending import Array, Attention, Gaussian, Statistics, Trials, Values
from cuewise.inference.extensions.base import NOISE, RATE, SHAPE, SHARED_VARIANCE, learner_of, variances
from cuewise.inference.extensions.samplers.numpy_chains import Record, Sweeps, walking
from cuewise.inference.extensions.samplers.variance_moves import Jumps, Regressions, Swept
from cuewise.inference.regression import assumptions

DRIFT = cw.Parameter("drift_variance", 0.01, "the variance of a weight's step on each trial", "[0, 1e4]", (0.0001, 1))


def drifting_shared_variance(
    trials: Trials,
    precision_shape: Array = SHAPE.default,
    precision_rate: Array = RATE.default,
    noise_variance: Array = NOISE.default,
    drift_variance: Array = DRIFT.default,
) -> None:
    variance = variances(trials, precision_shape, precision_rate)
    numpyro.deterministic("attention", variance[:, 0])
    with numpyro.plate("outcomes", trials.sizes.outcomes, dim=-1):
        with numpyro.plate("cues", trials.sizes.cues, dim=-2):
            start = numpyro.sample("start", Normal(0, jnp.sqrt(variance)))
            with numpyro.plate("steps", trials.sizes.trials, dim=-3):
                step = numpyro.sample("step", Normal(0, 1))
        weight = numpyro.deterministic("weight", start + jnp.sqrt(drift_variance) * step.cumsum(0))
        cw.observe(trials, jnp.einsum("ti,tij->tj", trials.cues, weight), noise_variance)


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

    cues, spread = trial.cues @ carried, drift.covariance @ trial.cues
    trust = (trial.feedback / (spread @ trial.cues + parameters["noise_variance"]))[:, None]
    statistics = Statistics(
        statistics.xy + trust * cues * (trial.outcomes - drift.mean @ trial.cues)[:, None],
        statistics.xx + (trust * cues)[..., None] * cues[:, None],
    )
    carried -= (trust * spread)[..., None] * cues[:, None]
    drift = drift.learn(trial, parameters["noise_variance"])
    return State(attention, statistics, carried, drift), attention.beliefs(trial, now)


def walk(parameters: Values, trials: Trials, rng: np.random.Generator) -> Sweeps:
    """The reference. It integrates the drift out in one batch, sharing no code with the learner's filter."""
    count, step_variance = trials.sizes.cues, parameters["drift_variance"]
    products = []
    for seen, outcomes in zip(trials.feedback.T, trials.outcomes.T, strict=True):
        cues, drifted = trials.cues[seen], step_variance * (np.flatnonzero(seen) + 1)
        noise = cues @ cues.T * np.minimum.outer(drifted, drifted) + parameters["noise_variance"] * np.eye(len(cues))
        columns = np.c_[cues, cues * drifted[:, None], outcomes[seen]]  # X, the covariance of y with the drift, and y
        products.append(columns.T @ np.linalg.solve(noise, columns))
    product, x, d, y = np.stack(products), slice(count), slice(count, -1), -1
    carried = np.eye(count) - product[:, d, x]
    explained, directions = np.linalg.eigh(product[:, d, d])

    def read(start: Swept, index: int) -> Record:
        root = directions * np.sqrt(np.maximum(step_variance * (index + 1) - explained, 0))[:, None]
        mean, weight = (carried @ each.swapaxes(0, 1) + product[:, d, y, None] for each in (start.mean, start.weight))
        weight += root @ rng.standard_normal(weight.shape)
        variance = np.einsum("jik,kljw,jil->ijw", carried, start.covariance, carried) + (root**2).sum(2).T[..., None]
        now = start._replace(mean=mean.swapaxes(0, 1), weight=weight.swapaxes(0, 1))
        return now.record(trials.cues[index]) | {"weight.variance": variance}

    data = Regressions.shared(product[:, x, y].T, product[:, x, x].T)
    return (partial(read, swept) for swept in Jumps(parameters, trials, rng).walk(data))


def check(parameters: Values, trials: Trials) -> None:
    """The drift widens the weights as a larger β would, so the same limit on rounding error applies."""
    drifted = parameters["drift_variance"] * trials.sizes.trials * parameters["precision_shape"]
    SHARED_VARIANCE.check(parameters, trials)
    SHARED_VARIANCE.check({**parameters, "precision_rate": parameters["precision_rate"] + drifted}, trials)


MODEL = cw.Model(
    name="drifting-shared-variance",
    summary="Shared variance, with weights that take a random step on every trial",
    declaration=drifting_shared_variance,
    parameters=(SHAPE, RATE, NOISE, DRIFT),
    quantities=SHARED_VARIANCE.quantities,
    samplers=(
        walking(
            "Gibbs sampling with jumps, the drift integrated out",
            walk,
            max_trials=3000,
            assumes=assumptions.drifting_shared_variance,
        ),
    ),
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
