"""Algorithm 5 of Paskewitz & Jones (2023): Bayesian derived attention, by streaming variational Bayes.

The learner keeps separate beliefs about the weights, q(w), and about each cue's precision, q(τ⁻²) = Gamma(a, b).
On every trial it updates each from the other, once, and then predicts:

    q(w_j) = Normal(ψ1⁻¹ T0_j, ψ1⁻¹),  where ψ1 = diag(a / b) + T1_j, for each possible outcome j
    a = α + k/2,   b_i = β + ½ Σ_j E[w_ij²],  over the k outcomes that have been possible so far

The paper's φ0 and φ1 are −b and a − 1. The extensions change the first line, and share the second: `Attention`.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.learner import Belief, Beliefs, Learner
from cuewise.inference.regression.gaussian import Gaussian, Statistics
from cuewise.inference.response import RESPONSE_SCALE
from cuewise.inference.shared_variance import derived_attention_fast
from cuewise.inference.shared_variance.posterior import SHARED_VARIANCE
from cuewise.inference.shared_variance.twin_cues import inverse_gamma, twins, unstable

VARIANCE = Parameter(
    "variance",
    "marginal",
    "a weight's variance: diag(ψ1⁻¹) as printed, or 1/diag(ψ1), which gives the published numbers",
    choices=("marginal", "conditional"),
)
UPDATES = Parameter(
    "updates",
    "once",
    "one update a trial as printed, or as many as it takes to converge",
    choices=("once", "converged"),
)
MAX_UPDATES = 20_000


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
        fresh, seen = trial.possible[:, None], self.seen | trial.possible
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
        """`values` (cue,), averaged over cues with the same history, so that rounding cannot favour one."""
        return twins(self.together) @ values

    def beliefs(self, trial: Trials, weights: Gaussian | None = None) -> Beliefs:
        """Algorithm 5's beliefs, or those that follow from other `weights`."""
        shown = self.weights if weights is None else weights
        return {
            "prediction": shown.mean @ trial.cues,
            "weight": Belief(shown.mean.T, jnp.sqrt(jnp.where(self.seen, shown.variance.T, jnp.nan))),
            "attention": inverse_gamma(self.shape, self.rate),
            "unstable": self.unstable,
        }


class State(NamedTuple):
    attention: Attention
    statistics: Statistics


def init(parameters: Values, sizes: Sizes, key: Array) -> State:
    return State(Attention.prior(parameters, sizes), Statistics.empty(sizes))


def step(parameters: Values, state: State, trial: Trials) -> tuple[State, Beliefs]:
    (attention, statistics), flags = state, {}
    if parameters["updates"] == "converged":
        attention, flags["unconverged"] = converge(parameters, attention, statistics, trial)
    attention = update(parameters, attention, statistics, trial)
    return State(attention, statistics.learn(trial, parameters["noise_variance"])), attention.beliefs(trial) | flags


def update(parameters: Values, attention: Attention, statistics: Statistics, trial: Trials) -> Attention:
    weights = attention.posterior(statistics)
    if parameters["variance"] == "marginal":
        return attention.update(parameters, trial, weights)
    alone = jnp.eye(len(trial.cues)) / (attention.precision + statistics.xx.diagonal(axis1=1, axis2=2))[..., None]
    new = attention.update(parameters, trial, Gaussian(weights.mean, alone))
    split = unstable("conditional", attention.together, new.weights.mean, new.weights.variance, new.shape, new.rate)
    return new._replace(unstable=split)


def converge(parameters: Values, start: Attention, statistics: Statistics, trial: Trials) -> tuple[Attention, Array]:
    """The mean-field solution, reached from the last trial's; and whether the search gave up."""
    every_outcome = trial._replace(possible=start.seen | trial.possible, feedback=jnp.zeros_like(trial.feedback))

    def moving(carry: tuple[Attention, Array, int]) -> Array:
        return (carry[1] > 1e-13) & (carry[2] < MAX_UPDATES)

    def again(carry: tuple[Attention, Array, int]) -> tuple[Attention, Array, int]:
        old, _, count = carry
        new = update(parameters, old, statistics, every_outcome)
        return new, abs(old.precision / new.precision - 1).max(), count + 1

    attention, change, _ = jax.lax.while_loop(moving, again, (start, jnp.inf, 0))
    return attention, change > 1e-8


BAYESIAN_DERIVED_ATTENTION: Learner = Learner(
    name="bayesian-derived-attention",
    summary="Bayesian derived attention, by streaming variational Bayes (Algorithm 5)",
    model=SHARED_VARIANCE,
    parameters=(*SHARED_VARIANCE.parameters, RESPONSE_SCALE, VARIANCE, UPDATES),
    init=init,
    step=step,
    quantities=SHARED_VARIANCE.quantities,
    check=SHARED_VARIANCE.check,
    cautions={
        "unstable": "two cues with the same history share their weight equally, but that split is unstable. "
        "cuewise holds it, as exact arithmetic would; the least difference would give one cue nearly all",
        "unconverged": f"the updates had not converged after {MAX_UPDATES:,} rounds",
    },
    tuned=lambda parameters, trials: derived_attention_fast.tune(BAYESIAN_DERIVED_ATTENTION, parameters, trials),
)
