"""The ideal observer: a model's posterior given all the earlier trials, as a learner that can be fitted to people.

It is the first of these that the model allows:

1. an exact form that was written for it (`parts/exact_forms.py`);
2. for a model that is declared with `stepwise`, the Kalman filter if it is linear and Gaussian, and else a particle
   filter;
3. iterated batch importance sampling on the whole declaration, with any Gaussian sites integrated out
   (`parts/batch_particles.py`). If that is all of them, it is exact.

Where it samples, it runs four independent filters. It believes their mean, and reports the standard error of that.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cuewise.generative.errors import InputError
from cuewise.generative.stepwise import beginning_of
from cuewise.generative.trials import Array, Trials
from cuewise.inference.declared.steps import Steps
from cuewise.inference.derived import assumed_density, particles
from cuewise.inference.derived.parts import batch_particles
from cuewise.inference.derived.parts.carried import Carried
from cuewise.inference.derived.parts.exact_forms import exact_form
from cuewise.inference.derived.parts.method import Method, example_steps
from cuewise.inference.derived.parts.weighted import RULED_OUT
from cuewise.inference.jax_helpers import float64
from cuewise.inference.learner import Belief, Beliefs, Learner
from cuewise.inference.model import Model
from cuewise.inference.quantities import OUTCOME, Quantity
from cuewise.inference.response import Rule, choices
from cuewise.inference.seeding import quick_key

NAME = "posterior"
FILTERS = 4
PARTICLES = replace(particles.PARTICLES, default=500, meaning=f"in each of its {FILTERS} filters")
CHOICE_ERROR = Quantity("choice_error", (OUTCOME,), "Monte Carlo error of a choice probability")
MAX_ERROR = 0.04
IMPRECISE = {
    "imprecise": f"the Monte Carlo error of a choice probability is above {MAX_ERROR}, so this is only roughly the "
    "posterior. Give it more particles"
}


@float64
def posterior(model: Model) -> Learner:
    """The posterior of a model as a learner, which the command line calls `posterior:MODEL`.

    Args:
        model: Any that is not `multimodal`.

    Returns:
        A learner with the model's parameters. Unless it is exact, it is random, has `particles` and `moves` too, and
        reports the quantity `choice_error`.
    """
    if form := exact_form(model):
        return form
    steps = example_steps(model)
    if model.multimodal:
        raise InputError(
            f"posterior cannot take the {model.name} model: its particles come from the prior, and would miss the "
            "modes that the data favour. The reference searches for those, so use explain with this model, or compare "
            f"with the learner particles:{model.name}"
        )
    is_stepwise = beginning_of(model.declaration) is not None
    if is_stepwise and _is_linear_gaussian(steps):
        return _exactly(assumed_density.METHOD, _is_linear_gaussian, covariance_kept=1.0).learner(model)
    if not is_stepwise and batch_particles.is_exact(steps):
        return _exactly(batch_particles.METHOD, batch_particles.is_exact, particles=1, moves=0).learner(model)
    method = particles.METHOD if is_stepwise else batch_particles.METHOD
    pooled = replace(
        method,
        name=NAME,
        summary="The posterior, by sequential Monte Carlo",
        init=partial(_init_filters, method),
        step=partial(_step_filters, method),
        parameters=(PARTICLES, particles.MOVES),
    )
    return pooled.learner(model, (CHOICE_ERROR,), cautions=IMPRECISE | RULED_OUT, random=True, differentiable=False)


def _is_linear_gaussian(steps: Steps) -> bool:
    carried = Carried(steps)
    return not (assumed_density.obstacle(steps) or carried.start_space.curved or carried.trial_space.curved)


def _exactly(method: Method, is_exact: Callable[[Steps], bool], **settings: Any) -> Method:
    """A method that is exact at these settings of its parameters, for as long as the model `is_exact`."""

    def obstacle(steps: Steps) -> tuple[str, str] | None:
        why = "it is linear and Gaussian at its defaults, but not here. Make these values its defaults"
        return _at(settings, method.obstacle, steps) if is_exact(steps) else (why, "")

    init, step = (partial(_at, settings, each) for each in (method.init, method.step))
    summary = "The exact posterior"
    return replace(method, name=NAME, summary=summary, init=init, step=step, obstacle=obstacle, parameters=())


def _at(settings: dict[str, Any], function: Any, steps: Steps, *arguments: Any) -> Any:
    return function(replace(steps, parameters={**steps.parameters, **settings}), *arguments)


def _init_filters(method: Method, steps: Steps, key: Array) -> Any:
    return jax.vmap(partial(method.init, steps))(jax.random.split(quick_key(key), FILTERS))


def _step_filters(method: Method, steps: Steps, states: Any, trial: Trials) -> tuple[Any, Beliefs]:
    states, by_filter = jax.vmap(lambda state: method.step(steps, state, trial))(states)
    rule: Rule = "matching" if steps.has_discrete_outcomes else "softmax"
    chances = choices(rule, steps.parameters, by_filter["prediction"], trial.possible)
    error = chances.std(0, ddof=1) / np.sqrt(FILTERS)
    beliefs = {name: _pooled(each) for name, each in by_filter.items()}
    return states, beliefs | {CHOICE_ERROR.name: error, "imprecise": error > MAX_ERROR}


def _pooled(belief: Array | Belief) -> Array | Belief:
    if isinstance(belief, Belief):
        return Belief(belief.mean.mean(0), jnp.sqrt((belief.sd**2).mean(0) + belief.mean.var(0)))
    return belief.mean(0)
