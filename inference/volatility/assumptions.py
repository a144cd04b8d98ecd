"""What the sampler of volatile regression was derived from, in NumPy, so that the declaration can be held to it."""

import numpy as np
from scipy import stats

from cuewise.generative.parameters import Values
from cuewise.generative.trials import Trials
from cuewise.inference.model import Point
from cuewise.inference.regression.assumptions import normal_site, regression


def shock_shapes(parameters: Values) -> tuple[float, float]:
    """Those of the beta distribution of ε."""
    rate = parameters["volatility_rate"]
    return (1 - rate) / (2 * rate), 0.5


def volatile_weights(parameters: Values, trials: Trials, rng: np.random.Generator) -> Point:
    rate = parameters["volatility_rate"]
    start, log_start = normal_site(parameters["prior_variance"], trials, trials.sizes[:2], rng)
    step = rng.normal(0, 2, (trials.sizes.trials, *start.shape))
    shock = (1 - rate) * np.exp(rate * rng.uniform(-0.5, 0.5, step.shape))  # under 1, and too even to overflow

    moves = (trials.cues != 0)[:, :, None] & trials.possible[:, None, :]
    volatility = parameters["first_volatility"] * np.where(moves, (1 - rate) / shock, 1).cumprod(0)
    weight = start + (moves * np.sqrt(volatility) * step).cumsum(0)
    log_prior = log_start + stats.norm.logpdf(step).sum() + stats.beta.logpdf(shock, *shock_shapes(parameters)).sum()
    return regression(parameters, trials, weight, log_prior, start=start, step=step, shock=shock, volatility=volatility)
