"""What surrounds Algorithm 5: its two options, the guard for twin cues, and its warnings.

The algorithm itself is in `derived_attention.py`, and is handed in, so that an edit to it holds under every option.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.learner import Beliefs
from cuewise.inference.shared_variance.parts.twin_cues import evened, unstable

VARIANCE = Parameter(
    "variance",
    "marginal",
    "a weight's variance: diag(ψ1⁻¹) as printed, or 1/diag(ψ1), which gives the published numbers",
    choices=("marginal", "conditional"),
    static=True,
)
UPDATES = Parameter(
    "updates",
    "once",
    "one update a trial as printed, or as many as it takes to converge",
    choices=("once", "converged"),
    static=True,
)
MAX_UPDATES = 20_000
CAUTIONS = {
    "unstable": "two cues with the same history share their weight equally, but that split is unstable. "
    "cuewise holds it, as exact arithmetic would; the least difference would give one cue nearly all",
    "unconverged": f"the updates had not converged after {MAX_UPDATES:,} rounds",
}

type VarianceRule = Callable[[Array, Array], Array]
"""From ψ1 and its inverse (outcome, cue, cue) to each weight's variance (outcome, cue)."""

type Algorithm = Callable[[Values, Any, Trials, VarianceRule], tuple[Any, Beliefs]]


def marginal(psi_1: Array, covariance: Array) -> Array:
    """The variance as the paper prints it."""
    return jnp.diagonal(covariance, axis1=1, axis2=2)


def conditional(psi_1: Array, covariance: Array) -> Array:
    """A weight's variance given all the others, as in the authors' package."""
    return 1 / jnp.diagonal(psi_1, axis1=1, axis2=2)


def step(algorithm: Algorithm, parameters: Values, state: Any, trial: Trials) -> tuple[Any, Beliefs]:
    flags = {}
    if parameters["updates"] == "converged":
        state, flags["unconverged"] = _converge(algorithm, parameters, state, trial)
    state, beliefs = _holding_twins(algorithm, parameters, state, trial)
    return state, beliefs | flags


def _holding_twins(algorithm: Algorithm, parameters: Values, state: Any, trial: Trials) -> tuple[Any, Beliefs]:
    """One update, after which cues with the same history get exactly the same belief; see `twin_cues.py`."""
    rule = parameters["variance"]
    new, beliefs = algorithm(parameters, state, trial, marginal if rule == "marginal" else conditional)
    new = new._replace(rate=evened(state.xx, new.rate))
    return new, beliefs | {"unstable": unstable(rule, state.xx, new.mean, new.variance, new.shape, new.rate)}


def _converge(algorithm: Algorithm, parameters: Values, start: Any, trial: Trials) -> tuple[Any, Array]:
    """The mean-field solution, reached from the last trial's; and whether the search gave up."""
    every_outcome = trial._replace(possible=start.seen | trial.possible, feedback=jnp.zeros_like(trial.feedback))

    def moving(carry: tuple[Any, Array, int]) -> Array:
        _, change, count = carry
        return (change > 1e-13) & (count < MAX_UPDATES)

    def again(carry: tuple[Any, Array, int]) -> tuple[Any, Array, int]:
        old, _, count = carry
        new, _ = _holding_twins(algorithm, parameters, old, every_outcome)
        change = abs((old.shape / old.rate) / (new.shape / new.rate) - 1).max()
        return new, change, count + 1

    state, change, _ = jax.lax.while_loop(moving, again, (start, jnp.inf, 0))
    return state, change > 1e-8
