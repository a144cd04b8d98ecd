"""Algorithms 3 and 4 of Paskewitz & Jones (2023): exact Bayesian regression, written in two equal ways.

Algorithm 3 updates the mean and covariance of the weights, and looks like the delta rule. Algorithm 4 only
adds up sufficient statistics, so the prior can be changed afterwards, which is what Algorithm 5 does.
"""

from typing import Any

import jax.numpy as jnp

from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.learner import Beliefs, Learner
from cuewise.inference.regression.gaussian import Gaussian, Statistics
from cuewise.inference.regression.posterior import CONJUGATE_REGRESSION
from cuewise.inference.response import RESPONSE_SCALE

FORM = Parameter("form", "conventional", "Algorithm 3 or Algorithm 4", choices=("conventional", "natural"))


def algorithm_3(parameters: Values, weights: Gaussian, trial: Trials) -> tuple[Gaussian, Beliefs]:
    return weights.learn(trial, parameters["noise_variance"]), weights.beliefs(trial)


def algorithm_4(parameters: Values, statistics: Statistics, trial: Trials) -> tuple[Statistics, Beliefs]:
    weights = statistics.posterior(jnp.ones_like(trial.cues) / parameters["prior_variance"])
    return statistics.learn(trial, parameters["noise_variance"]), weights.beliefs(trial)


def init(parameters: Values, sizes: Sizes, key: Array) -> Gaussian | Statistics:
    if parameters["form"] == "conventional":
        return Gaussian.prior(parameters["prior_variance"], sizes)
    return Statistics.empty(sizes)


def step(parameters: Values, state: Any, trial: Trials) -> tuple[Any, Beliefs]:
    return (algorithm_3 if parameters["form"] == "conventional" else algorithm_4)(parameters, state, trial)


BAYESIAN_REGRESSION = Learner(
    name="bayesian-regression",
    summary="Exact Bayesian regression (Algorithms 3 and 4)",
    model=CONJUGATE_REGRESSION,
    parameters=(*CONJUGATE_REGRESSION.parameters, RESPONSE_SCALE, FORM),
    init=init,
    step=step,
    quantities=CONJUGATE_REGRESSION.quantities,
    check=CONJUGATE_REGRESSION.check,
)
