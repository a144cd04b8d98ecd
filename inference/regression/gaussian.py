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

    def learn(self, trial: Trials, noise_variance: Array) -> "Gaussian":
        """Bayes' rule for one trial. It is the delta rule, with learning rates that follow from Σ."""
        spread = self.covariance @ trial.cues
        rate = trial.feedback[:, None] * spread / (spread @ trial.cues + noise_variance)[:, None]
        error = trial.outcomes - self.mean @ trial.cues
        # The second term is the paper's (Σ⁻¹ + xxᵀ/σ²)⁻¹, by the Sherman–Morrison formula.
        return Gaussian(self.mean + rate * error[:, None], self.covariance - rate[:, :, None] * spread[:, None])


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
