"""Latent causes with time (Gershman, Monfils, Norman & Niv, 2017).

Each trial has one cause, and recent causes are the likelier. A trial at time τ takes the cause of an earlier one at τ′
with weight (τ − τ′)^−g, or a new cause with weight α. That is a distance-dependent Chinese restaurant process. Each
cause k has its own typical cues, and its own regression:

    x_i ~ Normal(μ_ki, σx²)        y_j ~ Normal(x·w_kj, σ²)        μ_ki ~ Normal(0, 1)        w_kij ~ Normal(0, τ²)

The prior on w is ours, since the authors' program has a delta rule in its place. The model is declared with μ and w
integrated out. Only trials with feedback are kept.
"""

from dataclasses import replace
from typing import NamedTuple

import jax.numpy as jnp
import numpyro
from jax.nn import softmax
from numpyro.distributions import Categorical, Distribution, Normal

from cuewise.generative.models.regression import NOISE_VARIANCE, START_VARIANCE
from cuewise.generative.parameters import Parameter
from cuewise.generative.stepwise import Step, Task, stepwise
from cuewise.generative.trials import Array, Sizes, Trials

CONCENTRATION = Parameter("concentration", 0.1, "α, the weight of a new cause", "[1e-9, 1e9]", (0.01, 10), scale="log")
RECENCY = Parameter("recency", 1.0, "g, how fast a trial's weight falls with time", "[0, 10]", (0, 2), scale="linear")
CUE_VARIANCE = Parameter("cue_variance", 1.0, "σx², the noise in a cue", "[1e-6, 1e6]", (0.05, 5), scale="log")
OUTCOME_VARIANCE = replace(NOISE_VARIANCE, default=0.4)
MOST_CAUSES = Parameter("most_causes", 15, "after which no cause is new", "[1, 1000]", static=True)

type State = tuple[Causes, Array, Array]
"""The causes, and the mean (cause, outcome, cue) and covariance (cause, outcome, cue, cue) of their weights."""


@stepwise
def latent_cause(
    task: Task,
    concentration: Array = CONCENTRATION.default,
    recency: Array = RECENCY.default,
    cue_variance: Array = CUE_VARIANCE.default,
    noise_variance: Array = OUTCOME_VARIANCE.default,
    prior_variance: Array = START_VARIANCE.default,
    most_causes: int = int(MOST_CAUSES.default),
) -> tuple[State, Step]:
    def step(state: State, trial: Trials) -> State:
        causes, mean, covariance = state
        numpyro.deterministic("causes", causes.count)

        # What each cause expects, given the trials that it has had.
        prior = causes.log_prior(trial.time, concentration, recency)
        typical = causes.cues(cue_variance)
        expected = mean @ trial.cues
        slope = covariance @ trial.cues
        variance = slope @ trial.cues + noise_variance

        cause = numpyro.sample("cause", Categorical(softmax(prior)))
        cues = Normal(typical.loc[cause], typical.scale[cause]).to_event(1)
        numpyro.sample("cue", cues.mask(trial.feedback.any()), obs=trial.cues)
        outcome = Normal(expected[cause], jnp.sqrt(variance[cause]))
        came = numpyro.sample("outcome", outcome.mask(trial.feedback).to_event(1), obs=trial.outcomes)
        numpyro.deterministic("prediction", expected[cause])

        # That cause's weights learn, by Bayes' rule for regression.
        learns = (jnp.arange(most_causes) == cause)[:, None] & trial.feedback
        gain = (learns / variance)[..., None] * slope
        mean += gain * (came - expected)[..., None]
        covariance -= gain[..., None] * slope[..., None, :]
        return causes.plus(trial, cause), mean, covariance

    cues, outcomes, _ = task.sizes
    covariance = jnp.tile(prior_variance * jnp.eye(cues), (most_causes, outcomes, 1, 1))
    return (Causes.none(task.sizes, most_causes), jnp.zeros((most_causes, outcomes, cues)), covariance), step


class Causes(NamedTuple):
    """The trials that each cause has had, for the model and for its learner. Unused causes fill the spare places."""

    size: Array  # (cause,) trials
    cue_sums: Array  # (cause, cue)
    times: Array  # (trial,) of those that were kept; there is a place for each that may come
    cause_of: Array  # (trial,)
    kept: Array  # () trials

    @classmethod
    def none(cls, sizes: Sizes, most: int) -> "Causes":
        by_trial = jnp.zeros(sizes.trials), jnp.zeros(sizes.trials, int)
        return cls(jnp.zeros(most), jnp.zeros((most, sizes.cues)), *by_trial, jnp.array(0))

    @property
    def count(self) -> Array:
        return 1.0 * (self.size > 0).sum()

    def log_prior(self, time: Array, concentration: Array, recency: Array) -> Array:
        """log P(cause) (cause,), up to a constant. The first unused place stands for a new cause."""
        is_kept = jnp.arange(len(self.times)) < self.kept
        weight = jnp.where(is_kept, jnp.where(is_kept, time - self.times, 1) ** -recency, 0)
        old = jnp.zeros(len(self.size)).at[self.cause_of].add(weight)
        is_new = jnp.arange(len(self.size)) == self.count
        return jnp.log(jnp.where(is_new, concentration, old))

    def cues(self, cue_variance: Array) -> Distribution:
        """P(cues | cause), over (cause, cue)."""
        shrunk = self.size[:, None] + cue_variance
        return Normal(self.cue_sums / shrunk, jnp.sqrt(cue_variance + cue_variance / shrunk))

    def plus(self, trial: Trials, cause: Array) -> "Causes":
        """With this trial given to this cause, if it has feedback."""
        is_kept = trial.feedback.any()
        here = is_kept & (jnp.arange(len(self.size)) == cause)
        return Causes(
            self.size + here,
            self.cue_sums + jnp.outer(here, trial.cues),
            self.times.at[self.kept].set(trial.time),
            self.cause_of.at[self.kept].set(cause),
            self.kept + is_kept,
        )
