"""What the regression samplers assume, written out so that it can be checked against the declaration.

Each function gives one random `Point`. Its values are spread over several orders of magnitude, from the prior's scale
to the data's, so that a change to the declaration shows wherever it applies.
"""

import numpy as np

from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.model import Point

REACH = np.log(30)  # beyond the prior's scale and the data's


def log_normal(values: Array, variance: Array) -> Array:
    """The log density of Normal(0, variance). SciPy's would add half a second of imports to every comparison."""
    return -(values**2 / variance + np.log(2 * np.pi * variance)) / 2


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
    return values, log_normal(values, variance).sum()


def regression(parameters: Values, trials: Trials, weight: Array, log_prior: float, **sites: Array) -> Point:
    """The point with these weights, ([trial,] cue, outcome), where outcomes are Normal(x·w, σ²)."""
    prediction = (trials.cues[:, None] @ weight)[:, 0]
    logs = log_normal(trials.outcomes - prediction, parameters["noise_variance"])
    return Point(sites | {"weight": weight, "prediction": prediction}, log_prior + logs[trials.feedback].sum())


def fixed_weights(prior: str, parameters: Values, trials: Trials, rng: np.random.Generator) -> Point:
    """w ~ Normal(0, the parameter named `prior`)."""
    return regression(parameters, trials, *normal_site(parameters[prior], trials, trials.sizes[:2], rng))


def random_walk(parameters: Values, trials: Trials, variance: Array, rng: np.random.Generator) -> Point:
    """Weights that start with this variance, and take a normal step on every trial."""
    start, log_start = normal_site(variance, trials, trials.sizes[:2], rng)
    step = rng.normal(0, 2, (trials.sizes.trials, *start.shape))
    weight = start + np.sqrt(parameters["drift_variance"]) * step.cumsum(0)
    return regression(parameters, trials, weight, log_start + log_normal(step, 1).sum(), start=start, step=step)


def drifting_weights(parameters: Values, trials: Trials, rng: np.random.Generator) -> Point:
    return random_walk(parameters, trials, parameters["prior_variance"], rng)
