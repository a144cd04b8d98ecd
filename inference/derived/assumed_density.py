"""Assumed-density filtering: a Gaussian belief that forgets each trial once it has been used.

The belief covers the sites that are drawn once and the state, if the model has one. On each trial it stands in for the
prior. It is multiplied by the trial's likelihood, and the result is replaced by the nearest Gaussian, in the sense of
variational Bayes. In a linear Gaussian model that loses nothing, and this is the Kalman filter. Elsewhere what it loses
depends on how the model is written: a Gaussian over a log variance is not one over a variance.

After each trial with feedback, the covariances between different coordinates are multiplied by `covariance_kept`. At 0
the belief is fully factorised, as in the diagonal Kalman filter.
"""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp

from cuewise.generative.parameters import Parameter
from cuewise.generative.trials import Array, Trials
from cuewise.inference.declared.sites import total
from cuewise.inference.declared.steps import Stepped, Steps, discrete
from cuewise.inference.derived.parts.carried import Carried
from cuewise.inference.derived.parts.gaussian_belief import (
    TOO_LARGE,
    Normal,
    Space,
    Variables,
    beliefs_under,
    is_averaged_roughly,
    with_points_that_suit,
)
from cuewise.inference.derived.parts.method import Method
from cuewise.inference.derived.parts.variational import CAUTIONS, nearest_normal, with_cautions
from cuewise.inference.learner import Beliefs, Learner
from cuewise.inference.model import Model

# It has no search range, so it stays as it is set: a fit that varied it would be of another theory.
COVARIANCE_KEPT = Parameter(
    "covariance_kept",
    1.0,
    "κ, the share of each covariance that outlasts a trial",
    "[0, 1]",
    scale="linear",
    static=False,
)


class State(NamedTuple):
    belief: Normal
    known: Variables  # the parts of the model's state that follow from the trials alone
    cautions: dict[str, Array]  # about the first belief, on which all the others rest


def init(steps: Steps, key: Array) -> State:
    carried = Carried(steps)

    def log_prior(once: Variables) -> Array:
        return carried.start(once)[0]

    def first_state(once: Variables) -> Array:
        return carried.space.vector(carried.start(once)[1])

    def first_belief(space: Space) -> tuple[Normal, Beliefs]:
        q, has_converged = nearest_normal(log_prior, space, space.standard())
        belief = carried.space.normal(*carried.moments(*space.at_points(first_state, q)))
        doubt = {"rough": is_averaged_roughly(q, space, first_state)}
        return belief, with_cautions(doubt, log_prior, space, q, has_converged)

    belief, cautions = with_points_that_suit(first_belief, carried.start_space)
    return State(belief, carried.known_in(steps.start({}).state), cautions)


def step(steps: Steps, state: State, trial: Trials) -> tuple[State, Beliefs]:
    carried = Carried(steps)
    state, beliefs = with_points_that_suit(partial(_step, carried, state, trial), carried.trial_space)
    return state, beliefs | {name: raised | beliefs[name] for name, raised in state.cautions.items()}


def _step(carried: Carried, state: State, trial: Trials, space: Space) -> tuple[State, Beliefs]:
    # The variables are this trial's own sites, and what is carried, in units of the belief about it.
    def run(variables: Variables) -> tuple[Array, Stepped, Variables]:
        standard = carried.space.vector(variables)
        before = carried.space.variables(state.belief.mean + state.belief.root @ standard)
        stepped, after = carried.step(variables | before, state.known, trial)
        return total(stepped.log_priors) - standard @ standard / 2, stepped, after

    def log_before_feedback(variables: Variables) -> Array:
        log_prior, stepped, _ = run(variables)
        return log_prior + stepped.log_cues

    def log_after_feedback(variables: Variables) -> Array:
        log_prior, stepped, _ = run(variables)
        return log_prior + stepped.log_likelihood

    def carried_on(variables: Variables) -> Array:
        return carried.space.vector(run(variables)[2])

    # Predict.
    before, has_predicted = nearest_normal(log_before_feedback, space, space.standard())
    beliefs = beliefs_under(before, space, lambda variables: run(variables)[1].records)

    # Learn, and keep only the mean and the covariance of what is carried on.
    after, has_learned = nearest_normal(log_after_feedback, space, before)
    mean, covariance = carried.moments(*space.at_points(carried_on, after))
    kept = jnp.where(trial.feedback.any(), carried.steps.parameters["covariance_kept"], 1)
    covariance = kept * covariance + (1 - kept) * jnp.diag(covariance.diagonal())

    known = carried.known_in(run(space.variables(after.mean))[1].state)
    beliefs["rough"] |= is_averaged_roughly(after, space, carried_on)
    beliefs = with_cautions(beliefs, log_after_feedback, space, after, has_predicted & has_learned)
    return State(carried.space.normal(mean, covariance), known, state.cautions), beliefs


def obstacle(steps: Steps) -> tuple[str, str] | None:
    start, stepped = steps.example
    if names := discrete(start.once | stepped.now):
        return f"a Gaussian belief cannot hold a discrete site, such as {names[0]!r}", "particles"
    carried = Carried(steps)
    if discrete(carried.zeros):
        return "a Gaussian belief cannot hold the whole numbers in its state", "particles"
    return None if carried.start_space.is_affordable and carried.trial_space.is_affordable else TOO_LARGE


METHOD = Method(
    "assumed-density",
    "A Gaussian belief that forgets each trial once it is used",
    init,
    step,
    obstacle,
    (COVARIANCE_KEPT,),
)


def assumed_density(model: Model) -> Learner:
    """The assumed-density filter of a model, which the command line calls `assumed-density:MODEL`.

    Args:
        model: One whose latent sites are continuous.

    Returns:
        A learner with the model's parameters, and `covariance_kept`.
    """
    return METHOD.learner(model, cautions=CAUTIONS)
