"""What the sampler of volatile regression assumes, written out so that it can be checked against the declaration."""

import numpy as np
from scipy.special import betaln

from cuewise.generative.parameters import Values
from cuewise.generative.trials import Trials
from cuewise.inference.model import Point
from cuewise.inference.regression.posterior.assumptions import log_normal, normal_site, regression


def volatile_weights(parameters: Values, trials: Trials, rng: np.random.Generator) -> Point:
    rate = parameters["volatility_rate"]
    start, log_start = normal_site(parameters["prior_variance"], trials, trials.sizes[:2], rng)
    step = rng.normal(0, 2, (trials.sizes.trials, *start.shape))
    shock = (1 - rate) * np.exp(rate * rng.uniform(-0.5, 0.5, step.shape))  # under 1, and too even to overflow

    moves = (trials.cues != 0)[:, :, None] & trials.possible[:, None, :]
    volatility = parameters["first_volatility"] * np.where(moves, (1 - rate) / shock, 1).cumprod(0)
    weight = start + (moves * np.sqrt(volatility) * step).cumsum(0)
    shape = (1 - rate) / (2 * rate)
    log_shock = (shape - 1) * np.log(shock) - np.log1p(-shock) / 2 - betaln(shape, 0.5)
    log_prior = log_start + log_normal(step, 1).sum() + log_shock.sum()
    return regression(parameters, trials, weight, log_prior, start=start, step=step, shock=shock, volatility=volatility)
