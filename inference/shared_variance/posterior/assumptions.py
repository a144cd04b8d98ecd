"""What shared variance's samplers assume, written out so that it can be checked against the declaration."""

import numpy as np
from scipy.special import gammaln

from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.model import Point
from cuewise.inference.regression.posterior.assumptions import normal_site, regression, scattered_variances


def precision_site(parameters: Values, trials: Trials, rng: np.random.Generator) -> tuple[Array, float]:
    """Scattered τ⁻² (cue, 1), and their log density under Gamma(α, rate β)."""
    shape = parameters["precision_shape"]
    rate = parameters["precision_rate"]
    precision = 1 / scattered_variances(rate / shape, trials, (trials.sizes.cues, 1), rng)
    logs = shape * np.log(rate) - gammaln(shape) + (shape - 1) * np.log(precision) - rate * precision
    return precision, logs.sum()


def with_precision(point: Point, precision: Array, log_prior: float) -> Point:
    """A point that was drawn given these τ⁻², with them added."""
    sites = {"precision": precision, "attention": 1 / precision[:, 0], **point.sites}
    return Point(sites, point.log_density + log_prior)


def shared_variance(parameters: Values, trials: Trials, rng: np.random.Generator) -> Point:
    precision, log_prior = precision_site(parameters, trials, rng)
    given = regression(parameters, trials, *normal_site(1 / precision, trials, trials.sizes[:2], rng))
    return with_precision(given, precision, log_prior)
