"""What the regression samplers were derived from, written out in NumPy so that a declaration can be held to it.

Each function gives one random `Point`. Its values are spread over several orders of magnitude, from the prior's scale
to the data's, so that a change to the declaration shows wherever it applies.
"""

import numpy as np
from scipy import stats

from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.model import Point

REACH = np.log(30)  # beyond the prior's scale and the data's


def scattered_variances(typical: float, trials: Trials, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Variances of weights, from below to above both the `typical` one and what the data call for."""
    called_for = (abs(trials.outcomes).max() or 1) / (abs(trials.cues).max() or 1)
    low, high = sorted(np.log([typical, called_for**2]))
    return np.exp(rng.uniform(low - REACH, high + REACH, shape))


def normal_site(
    variance: Array, trials: Trials, shape: tuple[int, ...], rng: np.random.Generator
) -> tuple[Array, float]:
    """Scattered values, and their log density under Normal(0, variance)."""
    values = rng.normal(0, np.sqrt(scattered_variances(np.median(variance), trials, shape, rng)))
    return values, stats.norm.logpdf(values, 0, np.sqrt(variance)).sum()


def precision_site(parameters: Values, trials: Trials, rng: np.random.Generator) -> tuple[Array, float]:
    """Scattered τ⁻² (cue, 1), and their log density under Gamma(α, rate β)."""
    shape, rate = parameters["precision_shape"], parameters["precision_rate"]
    precision = 1 / scattered_variances(rate / shape, trials, (trials.sizes.cues, 1), rng)
    return precision, stats.gamma.logpdf(rate * precision, shape).sum() + precision.size * np.log(rate)


def regression(parameters: Values, trials: Trials, weight: Array, log_prior: float, **sites: Array) -> Point:
    """The point with these weights, ([trial,] cue, outcome), where outcomes are Normal(x·w, σ²)."""
    prediction = (trials.cues[:, None] @ weight)[:, 0]
    logs = stats.norm.logpdf(trials.outcomes, prediction, np.sqrt(parameters["noise_variance"]))
    return Point(sites | {"weight": weight, "prediction": prediction}, log_prior + logs[trials.feedback].sum())


def fixed_weights(prior: str, parameters: Values, trials: Trials, rng: np.random.Generator) -> Point:
    """w ~ Normal(0, the parameter named `prior`)."""
    return regression(parameters, trials, *normal_site(parameters[prior], trials, trials.sizes[:2], rng))


def random_walk(parameters: Values, trials: Trials, variance: Array, rng: np.random.Generator) -> Point:
    """Weights that start with this variance, and take a normal step on every trial."""
    start, log_start = normal_site(variance, trials, trials.sizes[:2], rng)
    step = rng.normal(0, 2, (trials.sizes.trials, *start.shape))
    weight = start + np.sqrt(parameters["drift_variance"]) * step.cumsum(0)
    return regression(parameters, trials, weight, log_start + stats.norm.logpdf(step).sum(), start=start, step=step)


def drifting_weights(parameters: Values, trials: Trials, rng: np.random.Generator) -> Point:
    return random_walk(parameters, trials, parameters["prior_variance"], rng)


def with_precision(point: Point, precision: Array, log_prior: float) -> Point:
    """A point that was drawn given these τ⁻², with them added."""
    sites = {"precision": precision, "attention": 1 / precision[:, 0], **point.sites}
    return Point(sites, point.log_density + log_prior)


def shared_variance(parameters: Values, trials: Trials, rng: np.random.Generator) -> Point:
    precision, log_prior = precision_site(parameters, trials, rng)
    given = regression(parameters, trials, *normal_site(1 / precision, trials, trials.sizes[:2], rng))
    return with_precision(given, precision, log_prior)


def drifting_shared_variance(parameters: Values, trials: Trials, rng: np.random.Generator) -> Point:
    precision, log_prior = precision_site(parameters, trials, rng)
    return with_precision(random_walk(parameters, trials, 1 / precision, rng), precision, log_prior)


def sparse_shared_variance(parameters: Values, trials: Trials, rng: np.random.Generator) -> Point:
    precision, log_prior = precision_site(parameters, trials, rng)
    chosen, log_chosen = _coin_site(parameters["slab_probability"], precision.shape, rng)
    slab, log_slab = normal_site(1 / precision, trials, trials.sizes[:2], rng)
    sites = {"chosen": chosen, "slab": slab, "attended": chosen[:, 0], "attention": (chosen / precision)[:, 0]}
    given = regression(parameters, trials, chosen * slab, log_chosen + log_slab, **sites)
    return with_precision(given, precision, log_prior)


def change_point_shared_variance(parameters: Values, trials: Trials, rng: np.random.Generator) -> Point:
    cues, outcomes, length = trials.sizes
    precision, log_prior = precision_site(parameters, trials, rng)
    change, log_change = _coin_site(parameters["change_probability"], (length, 1, 1), rng)
    fresh, log_fresh = normal_site(1 / precision, trials, (length, cues, outcomes), rng)
    latest = np.maximum.accumulate(change.ravel() * np.arange(length))
    given = regression(parameters, trials, fresh[latest], log_change + log_fresh, change=change, fresh=fresh)
    return with_precision(given, precision, log_prior)


def probit_shared_variance(parameters: Values, trials: Trials, rng: np.random.Generator) -> Point:
    precision, log_prior = precision_site(parameters, trials, rng)
    weight = rng.normal(
        0, 2 / max(abs(trials.cues).sum(1).max(), 1e-9), trials.sizes[:2]
    )  # short of a probability of 1
    strength = trials.cues @ weight
    log = stats.norm.logpdf(weight, 0, precision**-0.5).sum()
    log += stats.norm.logcdf((2 * trials.outcomes - 1) * strength)[trials.feedback].sum()
    return with_precision(Point({"weight": weight, "prediction": stats.norm.cdf(strength)}, log), precision, log_prior)


def _coin_site(chance: float, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, float]:
    """Values that show both faces, if both are possible, and their log probability."""
    values = rng.binomial(1, 0.5 if 0 < chance < 1 else chance, shape)
    return values, stats.bernoulli.logpmf(values, chance).sum()
