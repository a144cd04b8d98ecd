"""Whether a declaration's trials are independent, given its sites that are drawn once.

If they are, then at any values of its latent sites the whole sequence has the same density, and the same predictions,
as its trials do when each is run alone. A drift that is written as a sum over trials fails that, and so does a use of
the trial's number.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from cuewise.generative.parameters import Values
from cuewise.generative.stepwise import Task
from cuewise.generative.trials import Array, Trials
from cuewise.inference.declared.sites import Positions, log_likelihoods, log_priors, positions_of, run_at, total
from cuewise.inference.declared.steps import Steps, discrete
from cuewise.inference.jax_helpers import float64, keys
from cuewise.inference.model import Model
from cuewise.inference.reference.probing import for_each_key
from cuewise.inference.rewriting import rewritten
from cuewise.inference.seeding import quick_key

DRAWS = 256
ELSEWHERE = 0.37  # along each parameter's range, since its given value may switch a dependence off


@float64
def has_independent_trials(model: Model, parameters: Values, trials: Trials, seed: int = 0) -> bool:
    """Whether they are at many random values of the latent sites, which `seed` fixes."""
    if not _runs_on_one_trial(model, parameters, trials):
        return False
    trials = trials.padded(max(trials.sizes.trials, 2))
    others = {each.name: each.from_unit(ELSEWHERE) for each in model.parameters if each.search}
    rng = np.random.default_rng(seed)
    for values in (parameters, {**parameters, **others}):
        both = for_each_key(model, values, trials, 0, keys(rng, DRAWS), run=_whole_and_apart)
        whole, apart = np.moveaxis(both, 1, 0)
        computed = np.isfinite(whole)
        if not computed.any() or not np.allclose(whole[computed], apart[computed], rtol=1e-8, atol=1e-8):
            return False
    return True


def _runs_on_one_trial(model: Model, parameters: Values, trials: Trials) -> bool:
    """One with a site for each gap between trials may not."""
    try:
        return bool(Steps(model, parameters, Task.of(trials)).example)
    except (AssertionError, IndexError, TypeError, ValueError):
        return False


def _somewhere(declaration: Callable[[], None], key: Array) -> Positions:
    """A draw from the prior. Half the time its continuous sites are moved near 0, where a vague prior seldom goes."""
    for_prior, for_places, for_choice = jax.random.split(quick_key(key), 3)
    drawn = positions_of(run_at(declaration, {}, for_prior)[1])
    vector, unravel = ravel_pytree({name: each for name, each in drawn.items() if name not in discrete(drawn)})
    near_zero = jax.random.uniform(for_places, vector.shape, float, -2, 2)
    return drawn | unravel(jnp.where(jax.random.bernoulli(for_choice), vector, near_zero))


def _whole_and_apart(model: Model, parameters: Values, trials: Trials, index: Array, key: Array) -> Array:
    """The log density and the predictions, in those two ways."""
    declaration = partial(rewritten(model.declaration), trials, **parameters)
    drawn = _somewhere(declaration, key)
    _, sites = run_at(declaration, drawn)
    whole = jnp.append(total(log_priors(sites, drawn)) + total(log_likelihoods(sites)), sites["prediction"]["value"])

    steps = Steps(model, parameters, Task.of(trials))
    example_start, example_step = steps.example
    by_trial = {name: _by_trial(drawn[name], each.shape, trials) for name, each in example_step.now.items()}
    if drawn.keys() != {*example_start.once, *by_trial} or any(each is None for each in by_trial.values()):
        return jnp.stack([whole, whole + jnp.inf])
    start = steps.start({name: drawn[name] for name in example_start.once})
    each = jax.vmap(lambda trial, now: steps.step(start.once, (), trial, now))(trials, by_trial)
    log = start.log_prior + start.log_factor + (total(each.log_priors) + each.log_likelihood).sum()
    return jnp.stack([whole, jnp.append(log, each.records["prediction"])])


def _by_trial(position: Array, on_one_trial: tuple[int, ...], trials: Trials) -> Array | None:
    """A site's position (trial, ...), or None unless it has exactly one part for each trial."""
    for axis, size in enumerate(position.shape):
        if size == trials.sizes.trials and (*position.shape[:axis], 1, *position.shape[axis + 1 :]) == on_one_trial:
            return jnp.moveaxis(position, axis, 0).reshape(size, *on_one_trial)
    return None
