"""The reference: a model's posterior at each trial, summarised, diagnosed, and drawn until it is precise enough.

Each trial's draws are summarised as they arrive and only a thinned copy is kept, so memory does not grow with them.
"""

from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.jax_helpers import float64
from cuewise.inference.model import CHAINS, Draws, Model, Posterior, Sampler
from cuewise.inference.quantities import PREDICTION, Quantity
from cuewise.inference.reference.diagnostics import MAX_RHAT, MIN_ESS, Diagnostics
from cuewise.inference.response import RESPONSE_SCALE, Rule, choices
from cuewise.inference.validation import checked_posterior

FIRST_DRAWS = 1000  # a chain; more come in doublings, up to a cap
GOAL_ESS = 1000  # to stop drawing
MAX_DIVERGENT = 0.001
AIM = 0.7  # an MCSE is itself an estimate, so drawing goes on until it is this far inside its target
MAX_DISAGREEMENT = 4  # standard errors between two witnesses
WITNESSES_DISAGREE = (
    "a disagreement between the witness from the prior and the one from the data (one of them may have missed a mode)"
)
DOMINANT = 0.1  # one draw's share of the variance, beyond which the tail is heavy
UNSEEN_TAIL = 8  # the error is then this many times what that draw adds to the mean
BAND = (0.05, 0.95)


class Estimate(NamedTuple):
    """One quantity's posterior at one trial. NaN marks what does not exist or does not apply."""

    mean: Array
    sd: Array
    low: Array
    high: Array
    mcse: Array
    rhat: Array
    ess: Array
    identified: Array


class TrialSummary(NamedTuple):
    """The reference at one trial, given the feedback of all earlier ones."""

    estimates: dict[str, Estimate]
    probability: Array  # (outcome,) the response rule applied to the posterior prediction
    mcse: Array  # (outcome,) of `probability`
    rhat: float  # the worst of any quantity
    ess: float
    divergent: float  # the share of draws
    disagreement: float  # between two witnesses, in standard errors; 0 if there is one
    draws: int
    kept: dict[str, Array]  # (..., chain, draw) thinned

    def faults(self, target_mcse: float) -> list[str]:
        """Why this trial cannot be trusted; empty if it can."""
        tests = {
            WITNESSES_DISAGREE: self.disagreement > MAX_DISAGREEMENT,
            f"R-hat above {MAX_RHAT}": self.rhat > MAX_RHAT,
            f"an effective sample size under {MIN_ESS}": self.ess < MIN_ESS,
            "divergent transitions": self.divergent > MAX_DIVERGENT,
            f"a Monte Carlo error above the target of {target_mcse:g}": self.mcse.max() > target_mcse,
            "values that are not finite": not np.isfinite(self.probability + self.mcse).all(),
        }
        return [fault for fault, failed in tests.items() if failed]

    def shortfall(self, target_mcse: float) -> float:
        """How many times its draws this trial seems to need."""
        precision = (self.mcse.max() / (AIM * target_mcse)) ** 2
        unsettled = self.rhat > MAX_RHAT or self.disagreement > MAX_DISAGREEMENT - 1
        return float(np.nanmax([precision, GOAL_ESS / max(self.ess, GOAL_ESS / 16), 4 * unsettled]))


@dataclass
class Reference:
    """The reference for one sequence. `summaries` fills as `draw` is called."""

    model: Model
    sampler: Sampler
    rule: Rule
    parameters: Values
    trials: Trials
    rng: np.random.Generator
    thinning: Callable[[int], int]  # from a trial's draws to the step between those that are kept

    def __post_init__(self) -> None:
        self.summaries: dict[int, TrialSummary] = {}
        self._diagnostics = Diagnostics()

    @float64
    def draw(self, wanted: Mapping[int, int], done: Callable[[], object] = lambda: None) -> None:
        """Compute these trials afresh, each with its number of draws a chain."""
        for draws in sorted(set(wanted.values())):
            at = sorted(index for index in wanted if wanted[index] == draws)
            found = self.sampler.sample(self.model, self.parameters, self.trials, at, draws, self.rng)
            try:
                for index, posterior in zip(at, found, strict=True):
                    checked = checked_posterior(self.model, posterior, self.trials.sizes)
                    self.summaries[index] = self._summarise(index, checked, draws)
                    done()
            finally:
                if isinstance(found, Generator):  # it may have threads at work, which Ctrl-C must stop too
                    found.close()

    def _summarise(self, index: int, posterior: Posterior, draws: int) -> TrialSummary:
        orders = self.model.moments(self.parameters, self.trials.before(index))
        identified = self.model.identified(self.parameters, self.trials, index)
        estimates = {
            each.name: self._estimate(
                each, posterior[each.name], orders.get(each.name, np.inf), identified.get(each.name, True)
            )
            for each in (PREDICTION, *self.model.quantities)
        }
        prediction = estimates["prediction"]
        scale = {name: value for name, value in self.parameters.items() if name == RESPONSE_SCALE.name}
        error = prediction.mcse
        if "witness" in posterior:  # nothing is known of this model's tails
            error = np.maximum(error, _tail_error(posterior["prediction"].values))
        probability, slope, swing = jax.device_get(
            _respond(self.rule, scale, prediction.mean, error, self.trials.possible[index])
        )
        # By the delta method, the error of a probability is that of this linear function of the draws.
        linear = np.tensordot(slope, posterior["prediction"].means, 1)
        mcse = np.maximum(self._diagnostics.mcse(linear), swing)
        checks = [(each.rhat, each.ess) for each in estimates.values()]
        checks.append(self._diagnostics.mixing(linear[mcse > 1e-9]))
        worst_rhat = np.fmax.reduce(np.concatenate([np.ravel(rhat) for rhat, _ in checks]))
        least_ess = np.fmin.reduce(np.concatenate([np.ravel(ess) for _, ess in checks]))
        divergent = posterior["diverging"].values.mean() if "diverging" in posterior else 0.0
        kept = {name: each.values[..., :: self.thinning(draws)].copy() for name, each in posterior.items()}
        disagreement = self._disagreement(linear, posterior["prediction"].means) if "witness" in posterior else 0.0
        return TrialSummary(estimates, probability, mcse, worst_rhat, least_ess, divergent, disagreement, draws, kept)

    def _disagreement(self, *records: Array) -> float:
        """The largest difference between the means of the first two chains and the last two, in standard errors."""
        first, second = np.split(np.concatenate(records), 2, axis=-2)
        error = np.hypot(self._diagnostics.mcse(first), self._diagnostics.mcse(second))
        return float(np.max(abs(first.mean((-2, -1)) - second.mean((-2, -1))) / (error + 1e-9)))

    def _estimate(self, quantity: Quantity, draws: Draws, order: Array, identified: Array) -> Estimate:
        means = draws.means
        variance = means.var((-2, -1)) + draws.variance if np.any(draws.variance) else draws.values.var((-2, -1))
        mean = means.mean((-2, -1))
        sd = np.sqrt(np.maximum(variance, 0))
        sample = draws.values[..., :: max(1, draws.values.shape[-1] // 500)]
        low, high = np.quantile(sample.reshape(*mean.shape, -1), BAND, axis=-1)
        rhat = ess = np.full(mean.shape, np.nan)
        if means.shape[-2] == CHAINS:  # an exact method has nothing to diagnose
            rhat, ess = self._diagnostics.mixing(np.log(draws.values) if quantity.kind == "positive" else draws.values)
        sd, mcse = (np.where(order > 2, each, np.nan) for each in (sd, self._diagnostics.mcse(means)))
        mean = np.where(order > 1, mean, np.nan)
        return Estimate(mean, sd, low, high, mcse, rhat, ess, np.broadcast_to(identified, mean.shape))


def _tail_error(draws: Array) -> Array:
    """A floor for a mean's error where one draw holds much of the variance, since rarer ones may then hold the mean."""
    deviations = abs(draws - draws.mean((-2, -1), keepdims=True)).reshape(*draws.shape[:-2], -1)
    largest = deviations.max(-1)
    dominates = largest**2 > DOMINANT * (deviations**2).sum(-1)
    return dominates * UNSEEN_TAIL * largest / deviations.shape[-1]


@partial(jax.jit, static_argnums=0)
def _respond(rule: Rule, scale: Values, prediction: Array, mcse: Array, possible: Array) -> tuple[Array, ...]:
    """Choice probabilities, their slope, and a floor for their error where a steep rule hides it from the slope."""
    respond = partial(choices, rule, scale, possible=possible)
    probability = respond(prediction)
    shifts = 4 * jax.numpy.diag(mcse)
    shifted = jax.vmap(respond)(prediction + jax.numpy.concatenate([shifts, -shifts]))
    return probability, jax.jacfwd(respond)(prediction), abs(shifted - probability).max(0) / 4
