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
from cuewise.inference.model import Model, Posterior, Sampler
from cuewise.inference.quantities import PREDICTION
from cuewise.inference.reference import diagnostics
from cuewise.inference.reference.diagnostics import MAX_RHAT, MIN_ESS
from cuewise.inference.reference.estimates import Estimate, Estimator
from cuewise.inference.response import RESPONSE_SCALE, Rule, choices
from cuewise.inference.threads import on_all_cores
from cuewise.inference.validation import checked_posterior

FIRST_DRAWS = 1000  # a chain; more come in doublings, up to a cap
GOAL_ESS = 1000  # to stop drawing
MAX_DIVERGENT = 0.001
AIM = 0.7  # an MCSE is itself an estimate, so drawing goes on until it is this far inside its target
MAX_DISAGREEMENT = 4  # standard errors between two populations
POPULATIONS_DISAGREE = (
    "a disagreement between the population from the prior and the one from the data (one may have missed a mode)"
)
MAX_TREND = 4  # standard errors between a walker's early sweeps and its late ones
STILL_DRIFTING = "walkers that were still drifting, or had not forgotten where they started"
MIN_ACCEPTANCE = 0.2  # of the Hamiltonian move; a few very short steps are accepted even where it is of no use
DOMINANT = 0.1  # one draw's share of the variance, beyond which the tail is heavy
UNSEEN_TAIL = 8  # the error is then this many times what that draw adds to the mean


class TrialSummary(NamedTuple):
    """The reference at one trial, given the feedback of all earlier ones."""

    estimates: dict[str, Estimate]
    probability: Array  # (outcome,) the response rule applied to the posterior prediction
    mcse: Array  # (outcome,) of `probability`
    rhat: float  # the worst of any quantity
    ess: float
    tail_ess: float
    divergent: float  # the share of draws
    disagreement: float  # between two populations, in standard errors; 0 if there is one
    draws: int
    kept: dict[str, Array]  # (..., chain, draw) thinned
    drifting: bool = False  # whether the general sampler's walkers were
    acceptance: float = 1.0  # of its Hamiltonian move

    def faults(self, target_mcse: float) -> list[str]:
        """Why this trial cannot be trusted; empty if it can."""
        tests = {
            POPULATIONS_DISAGREE: self.disagreement > MAX_DISAGREEMENT,
            STILL_DRIFTING: self.drifting,
            "a Hamiltonian move that was hardly ever accepted": self.acceptance < MIN_ACCEPTANCE,
            f"R-hat above {MAX_RHAT}": self.rhat > MAX_RHAT,
            f"an effective sample size under {MIN_ESS}": self.ess < MIN_ESS,
            f"an effective sample size in the tails under {MIN_ESS}": self.tail_ess < MIN_ESS,
            "divergent transitions": self.divergent > MAX_DIVERGENT,
            f"a Monte Carlo error above the target of {target_mcse:g}": self.mcse.max() > target_mcse,
            "values that are not finite": not np.isfinite(self.probability + self.mcse).all(),
        }
        return [fault for fault, failed in tests.items() if failed]

    def shortfall(self, target_mcse: float) -> float:
        """How many times its draws this trial seems to need."""
        precision = (self.mcse.max() / (AIM * target_mcse)) ** 2
        unsettled = self.rhat > MAX_RHAT or self.disagreement > MAX_DISAGREEMENT - 1
        unsettled |= self.drifting or self.acceptance < MIN_ACCEPTANCE
        bulk = GOAL_ESS / max(self.ess, GOAL_ESS / 16)
        tails = MIN_ESS / max(self.tail_ess, MIN_ESS / 16)
        return float(np.nanmax([precision, bulk, tails, 4 * unsettled]))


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
        self._estimators = {each.name: Estimator(each) for each in (PREDICTION, *self.model.quantities)}

    @float64
    def draw(self, wanted: Mapping[int, int], done: Callable[[], object] = lambda: None) -> None:
        """Compute trials afresh. `wanted` gives the draws a chain for each index, and `done` is called after each."""
        for draws in sorted(set(wanted.values())):
            at = sorted(index for index in wanted if wanted[index] == draws)
            posteriors = self.sampler.sample(self.model, self.parameters, self.trials, at, draws, self.rng)
            try:
                for index, posterior in zip(at, posteriors, strict=True):
                    checked = checked_posterior(self.model, posterior, self.trials.sizes)
                    self.summaries[index] = self._summarise(index, checked, draws)
                    done()
            finally:
                if isinstance(posteriors, Generator):  # it may have threads at work, which Ctrl-C must stop too
                    posteriors.close()

    def _summarise(self, index: int, posterior: Posterior, draws: int) -> TrialSummary:
        orders = self.model.moments(self.parameters, self.trials.before(index))
        identified = self.model.identified(self.parameters, self.trials, index)

        def estimate(name: str) -> Estimate:
            return self._estimators[name].estimate(
                posterior[name], orders.get(name, np.inf), identified.get(name, True)
            )

        estimates = dict(zip(self._estimators, on_all_cores(estimate, list(self._estimators)), strict=True))
        prediction = estimates["prediction"]
        scale = {name: value for name, value in self.parameters.items() if name == RESPONSE_SCALE.name}
        error = prediction.mcse
        if "witness" in posterior:  # it is the general sampler's, so nothing is known of this model's tails
            error = np.maximum(error, _tail_error(posterior["prediction"].means))
        probability, slope, swing = jax.device_get(
            _respond(self.rule, scale, prediction.mean, error, self.trials.possible[index])
        )
        # By the delta method, the error of a probability is that of this linear function of the draws.
        linear = np.einsum("jk,k...->j...", slope, posterior["prediction"].means)
        mcse = np.maximum(diagnostics.mcse(linear), swing)
        checked: list[Estimate | diagnostics.Mixing] = [*estimates.values(), diagnostics.mixing(linear[mcse > 1e-9])]
        rhat, ess, tail_ess = np.hstack([np.reshape([each.rhat, each.ess, each.tail_ess], (3, -1)) for each in checked])
        divergent = posterior["diverging"].values.mean() if "diverging" in posterior else 0.0
        kept = {name: each.values[..., :: self.thinning(draws)].copy() for name, each in posterior.items()}
        worst = np.fmax.reduce(rhat), np.fmin.reduce(ess), np.fmin.reduce(tail_ess)
        summary = TrialSummary(estimates, probability, mcse, *worst, divergent, 0.0, draws, kept)
        if "witness" not in posterior:
            return summary
        return summary._replace(
            disagreement=_disagreement(linear, posterior["prediction"].means),
            drifting=not posterior["walk_settled"].values.all() or posterior["walk_trend"].values.max() > MAX_TREND,
            acceptance=posterior["walk_acceptance"].values.mean(),
        )


def _disagreement(*records: Array) -> float:
    """The largest difference between the means of the first two chains and the last two, in standard errors."""
    first, second = np.split(np.concatenate(records), 2, axis=-2)
    error = np.hypot(diagnostics.mcse(first), diagnostics.mcse(second))
    return float(np.max(abs(first.mean((-2, -1)) - second.mean((-2, -1))) / (error + 1e-9)))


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
