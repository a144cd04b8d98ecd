"""The declaration is the truth: checking a model's own sampler against the NumPyro function that is actually there.

A hand-derived sampler never reads the declaration, so an edit to one leaves the other behind. A sampler that states
what it `assumes` must give the declaration's density, exactly. Any other must agree with self-normalised importance
sampling from the prior, which is possible only on the early trials and only up to Monte Carlo error.
"""

from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from scipy.special import softmax

from cuewise.generative.errors import InputError
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.declared.sites import run_at, values_of
from cuewise.inference.jax_helpers import float64, keys
from cuewise.inference.model import Draws, Model, Point, Sampler, at_trial
from cuewise.inference.quantities import PREDICTION
from cuewise.inference.reference.diagnostics import mcse
from cuewise.inference.reference.evidence import conditioned, cue_sites, log_likelihood
from cuewise.inference.reference.probing import for_each_key, run_declaration
from cuewise.inference.resampling import effective_size
from cuewise.inference.validation import checked_posterior, plain_errors

POINTS = 2  # for each of three amounts of feedback: none, half and all
PRIOR_DRAWS = 4096
LEAST_EFFECTIVE = 400  # of those draws, for a trial to be checked
SAMPLER_DRAWS = 500  # a chain
ERRORS = 6  # standard errors; there are many comparisons, and a false alarm would set a right sampler aside


class Agreement(NamedTuple):
    """What a check of a sampler found."""

    agrees: bool
    words: str  # what was checked, if they agree; otherwise how they differ
    saw_feedback: bool = True  # whether the check went beyond the prior


@float64
def check_against_declaration(
    model: Model, sampler: Sampler, parameters: Values, trials: Trials, rng: np.random.Generator
) -> Agreement:
    """Whether `sampler` is for the model as it is declared, at these parameters and on these trials."""
    if sampler.assumes is None:
        return _by_importance_sampling(model, sampler, parameters, trials, rng)
    for index in np.repeat([trials.sizes.trials, trials.sizes.trials // 2, 0], POINTS):
        known = trials.before(index)
        if difference := _difference(model, parameters, known, sampler.assumes(parameters, known, rng)):
            return Agreement(False, difference)
    return Agreement(
        True, f"The density and the quantities that it assumes are the declaration's, at {3 * POINTS} points"
    )


def _difference(model: Model, parameters: Values, trials: Trials, point: Point) -> str | None:
    if missing := [each.name for each in (PREDICTION, *model.quantities) if each.name not in point.sites]:
        return f"it knows no quantity {missing[0]!r}"
    try:
        with plain_errors("the declaration does not run on the sampler's sites"):
            run = run_declaration(model, parameters, point.trials or trials, point.sites)
    except InputError as error:
        return str(error)
    for name, assumed in point.sites.items():
        if name not in run.values or np.shape(run.values[name]) != np.shape(assumed):
            return f"the declaration has no site {name!r} of shape {np.shape(assumed)}"
        largest = np.max(abs(1.0 * assumed), initial=1e-3)
        if not np.allclose(run.values[name], assumed, rtol=1e-8, atol=1e-10 * largest):
            return f"the declaration computes {name!r} in another way"
    if not np.isclose(run.log_density, point.log_density, rtol=1e-11, atol=1e-6):
        return "the declaration has another prior or likelihood"
    return None


def _by_importance_sampling(
    model: Model, sampler: Sampler, parameters: Values, trials: Trials, rng: np.random.Generator
) -> Agreement:
    """Compare the sampler with weighted draws from the prior: before trial 1, and as late as the weights allow."""
    last = trials.sizes.trials - 1
    draw_keys = keys(rng, PRIOR_DRAWS)
    weighted = {}
    for index in sorted({0, last, *(2**power for power in range(last.bit_length()))}):
        known = trials.before(index)
        logs, records = jax.device_get(for_each_key(model, parameters, known, index, draw_keys, run=_weighed))
        weights = softmax(np.fmax(logs, -1e300))
        if effective_size(weights) < LEAST_EFFECTIVE:
            break
        weighted[index] = weights, records
    if not weighted:
        return Agreement(True, "It states no density, and could not be checked against the declaration", False)

    at = sorted({min(weighted), max(weighted)})
    for index, posterior in zip(at, sampler.sample(model, parameters, trials, at, SAMPLER_DRAWS, rng), strict=True):
        weights, records = weighted[index]
        for name, values in records.items():
            if _apart(checked_posterior(model, posterior, trials.sizes)[name], values, weights, name == "prediction"):
                return Agreement(False, f"on trial {index + 1}, its {name!r} is not what the declaration gives")
    return Agreement(
        True,
        "It states no density, so it was checked only against importance sampling on the declaration, on trial "
        f"{' and '.join(str(index + 1) for index in at)}; calibrate tests it further",
        saw_feedback=bool(trials.feedback[: at[-1]].any() or not trials.feedback[:last].any()),
    )


def _apart(draws: Draws, values: Array, weights: Array, with_mean: bool) -> bool:
    """Whether draws (..., chain, draw) differ from weighted values (value, ...), in their quartiles or their mean."""
    values = np.moveaxis(values.astype(float), 0, -1)
    quartiles = np.quantile(values, [0.25, 0.75], axis=-1, weights=weights, method="inverted_cdf")
    cuts = quartiles[..., None] + 1e-9 * (1 + abs(quartiles[..., None]))  # above any tie, whatever its rounding
    pairs = [(1.0 * (draws.values < cuts[..., None]), 1.0 * (values < cuts))]
    if with_mean:
        pairs.append((draws.means, values))
    for drawn, weighed in pairs:
        mean = weighed @ weights
        error = np.hypot(mcse(drawn), np.sqrt((weighed - mean[..., None]) ** 2 @ weights**2))
        if (abs(drawn.mean((-2, -1)) - mean) > ERRORS * error + 0.01).any():  # .01, for a state too rare to be drawn
            return True
    return False


def _weighed(model: Model, parameters: Values, trials: Trials, index: Array, key: Array) -> tuple[Array, dict]:
    """For one draw from the prior: its log likelihood, and what a sampler records of it."""
    _, sites = run_at(partial(conditioned(model, index), trials, **parameters), {}, key)
    records = at_trial(model, values_of(sites), index)
    if cue_sites(model, parameters, trials):  # a sampler may give the quantities from before the trial's cues, or after
        return log_likelihood(sites), {"prediction": records["prediction"]}
    return log_likelihood(sites), records
