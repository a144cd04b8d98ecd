"""A normal belief about each outcome's weights, in the two forms that the Bayesian regression learners use."""

from typing import NamedTuple

import jax.numpy as jnp

from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.learner import Belief, Beliefs
from cuewise.inference.linear_algebra import solve


class Gaussian(NamedTuple):
    """The conventional parameters μ and Σ."""

    mean: Array  # (outcome, cue)
    covariance: Array  # (outcome, cue, cue)

    @classmethod
    def prior(cls, variance: Array, sizes: Sizes) -> "Gaussian":
        """Independent weights with a mean of 0."""
        identity = jnp.tile(jnp.eye(sizes.cues), (sizes.outcomes, 1, 1))
        return cls(jnp.zeros((sizes.outcomes, sizes.cues)), variance * identity)

    @property
    def variance(self) -> Array:
        """Each weight's own (outcome, cue)."""
        return jnp.diagonal(self.covariance, axis1=1, axis2=2)

    def beliefs(self, trial: Trials) -> Beliefs:
        """The "prediction" and the "weight", as `step` returns them."""
        return {
            "prediction": self.mean @ trial.cues,
            "weight": Belief(self.mean.T, jnp.sqrt(self.variance).T),
        }

    def gain(self, trial: Trials, noise_variance: Array) -> Array:
        """The Kalman gain k = Σx / (xᵀΣx + σ²), as (outcome, cue): each weight's learning rate; 0 without feedback."""
        cross_covariance = self.covariance @ trial.cues  # Σx, of the weights with the outcome
        return trial.feedback[:, None] * cross_covariance / (cross_covariance @ trial.cues + noise_variance)[:, None]

    def learn(self, trial: Trials, noise_variance: Array) -> "Gaussian":
        """Bayes' rule for one trial: μ ← μ + k·(y − x·μ) and Σ ← Σ − k·(Σx)ᵀ, where k = Σx / (xᵀΣx + σ²).

        The first is the delta rule, at the Kalman gain k. The second is (Σ⁻¹ + xxᵀ/σ²)⁻¹, by Sherman–Morrison.
        """
        gain = self.gain(trial, noise_variance)
        error = trial.outcomes - self.mean @ trial.cues
        explained = gain[:, :, None] * (self.covariance @ trial.cues)[:, None]
        return Gaussian(self.mean + gain * error[:, None], self.covariance - explained)


class Statistics(NamedTuple):
    """The sufficient statistics T0 = Σ xy/σ² and T1 = Σ xxᵀ/σ². The prior is added only when they are read."""

    xy: Array  # (outcome, cue)
    xx: Array  # (outcome, cue, cue)

    @classmethod
    def empty(cls, sizes: Sizes) -> "Statistics":
        """Those of no trials."""
        return cls(jnp.zeros((sizes.outcomes, sizes.cues)), jnp.zeros((sizes.outcomes, sizes.cues, sizes.cues)))

    def posterior(self, prior_precision: Array) -> Gaussian:
        """The belief that follows from a prior with these precisions (cue,): a mean of ψ1⁻¹T0, and Σ = ψ1⁻¹."""
        return Gaussian(*solve(jnp.diag(jnp.asarray(prior_precision)) + self.xx, self.xy))

    def learn(self, trial: Trials, noise_variance: Array) -> "Statistics":
        """The statistics with this trial's feedback added."""
        seen = trial.feedback[:, None] * trial.cues
        return Statistics(
            self.xy + seen * trial.outcomes[:, None] / noise_variance,
            self.xx + seen[:, :, None] * trial.cues / noise_variance,
        )
