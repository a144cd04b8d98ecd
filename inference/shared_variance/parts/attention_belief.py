"""Algorithm 5's belief about attention, as a part for other learners to build on.

The extensions each find q(w) in their own way, and share the update of q(τ⁻²) = Gamma(a, b) that follows from it:

    a = α + k/2,   b_i = β + ½ Σ_j E[w_ij²],  over the k outcomes that have been possible so far
"""

from typing import NamedTuple

import jax.numpy as jnp

from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.learner import Belief, Beliefs
from cuewise.inference.regression.gaussian import Gaussian, Statistics
from cuewise.inference.shared_variance.parts.twin_cues import evened, inverse_gamma, unstable


class Attention(NamedTuple):
    """Algorithm 5's belief about each cue's variance, beside the belief about the weights that it came from."""

    weights: Gaussian  # q(w)
    squares: Array  # (outcome, cue) E[w²]
    seen: Array  # (outcome,) whether it has been possible so far
    shape: Array  # (cue,) a
    rate: Array  # (cue,) b
    together: Array  # (1, cue, cue) Σ xxᵀ over the trials with feedback, which tells twins apart
    unstable: Array  # () whether the equal split between some twins is unstable

    @classmethod
    def prior(cls, parameters: Values, sizes: Sizes) -> "Attention":
        """The belief before trial 1, from `precision_shape` and `precision_rate`."""
        weights = Gaussian.prior(0.0, sizes)
        shape, rate = (parameters[name] * jnp.ones(sizes.cues) for name in ("precision_shape", "precision_rate"))
        seen = jnp.zeros(sizes.outcomes, bool)
        return cls(weights, weights.mean, seen, shape, rate, weights.covariance[:1], jnp.array(False))

    @property
    def precision(self) -> Array:
        """E[τ⁻²] (cue,)."""
        return self.shape / self.rate

    def posterior(self, statistics: Statistics, share: Array = 1.0) -> Gaussian:
        """The q(w) that these statistics give, if each cue's prior variance is `share` / E[τ⁻²]."""
        return statistics.posterior(self.precision / share)

    def update(self, parameters: Values, trial: Trials, weights: Gaussian, squares: Array | None = None) -> "Attention":
        """Take this q(w) for the trial's possible outcomes, and revise q(τ⁻²). `squares` overrides its E[w²]."""
        fresh = trial.possible[:, None]
        seen = self.seen | trial.possible
        squares = jnp.where(fresh, weights.mean**2 + weights.variance if squares is None else squares, self.squares)
        weights = Gaussian(
            jnp.where(fresh, weights.mean, self.weights.mean),
            jnp.where(fresh[..., None], weights.covariance, self.weights.covariance),
        )
        shape = self.even(parameters["precision_shape"] + jnp.full(len(self.rate), seen.sum() / 2))
        rate = self.even(parameters["precision_rate"] + squares.sum(0) / 2)
        split = unstable("marginal", self.together, weights.mean, weights.variance, shape, rate)
        together = self.together + trial.feedback.any() * jnp.outer(trial.cues, trial.cues)
        return Attention(weights, squares, seen, shape, rate, together, split)

    def even(self, values: Array) -> Array:
        """`values` (cue,), averaged over cues with the same history where only rounding sets them apart."""
        return evened(self.together, values)

    def beliefs(self, trial: Trials, weights: Gaussian | None = None) -> Beliefs:
        """Algorithm 5's beliefs, or those that follow from other `weights`."""
        shown = self.weights if weights is None else weights
        return {
            "prediction": shown.mean @ trial.cues,
            "weight": Belief(shown.mean.T, jnp.sqrt(jnp.where(self.seen, shown.variance.T, jnp.nan))),
            "attention": inverse_gamma(self.shape, self.rate),
            "unstable": self.unstable,
        }
