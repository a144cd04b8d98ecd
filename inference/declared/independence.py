"""Whether a declaration's trials are independent, given its sites that are drawn once; and whether its outcomes are.

If they are, then at any values of its latent sites the whole has the same density, and the same predictions, as its
parts do when each is run alone. For trials, a drift that is written as a sum over them fails that, and so does a use of
the trial's number.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from cuewise.generative.parameters import Values
from cuewise.generative.stepwise import Task
from cuewise.generative.trials import Array, Trials, take
from cuewise.inference.declared.sites import Positions, Sites, log_likelihoods, log_priors, positions_of, total
from cuewise.inference.declared.steps import Steps, discrete, each_outcome_alone
from cuewise.inference.jax_helpers import float64, keys
from cuewise.inference.model import Model
from cuewise.inference.quantities import OUTCOME, PREDICTION
from cuewise.inference.reference.probing import for_each_key
from cuewise.inference.seeding import quick_key

DRAWS = 256
MOST_TRIALS = 64  # on which outcomes are checked
ELSEWHERE = 0.37  # along each parameter's range, since its given value may switch a dependence off


@float64
def has_independent_trials(model: Model, parameters: Values, *sequences: Trials) -> bool:
    """Whether they are in each of these sequences of one size, at many random values of the latent sites."""
    return _runs_on_one_trial(model, parameters, sequences[0]) and all(
        _agree(_trials_apart, model, parameters, trials.padded(max(trials.sizes.trials, 2)), seed)
        for seed, trials in enumerate(sequences)
    )


@float64
def has_independent_outcomes(model: Model, parameters: Values, trials: Trials) -> bool:
    """Whether each outcome, with its quantities, follows the model that the declaration gives for one outcome."""
    if any(OUTCOME not in each.axes for each in model.quantities):
        return False
    rng = np.random.default_rng(0)
    trials = take(trials, np.sort(rng.permutation(trials.sizes.trials)[:MOST_TRIALS]))
    # The answer must hold for other sequences of this size too.
    cues, outcomes = (rng.permuted(each, axis=0) for each in (trials.cues, trials.outcomes))
    possible, is_taught = rng.random((2, *trials.possible.shape)) < 0.7
    mixed = trials._replace(cues=cues, outcomes=outcomes, possible=possible, feedback=possible & is_taught)
    return all(_agree(_outcomes_apart, model, parameters, each, 0) for each in (trials, mixed))


def _agree(whole_and_apart: Callable, model: Model, parameters: Values, trials: Trials, seed: int) -> bool:
    others = {each.name: each.from_unit(ELSEWHERE) for each in model.parameters if each.search}
    rng = np.random.default_rng(seed)
    for values in (parameters, {**parameters, **others}):
        both = for_each_key(model, values, trials, 0, keys(rng, DRAWS), run=whole_and_apart)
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


def _somewhere(steps: Steps, trials: Trials, key: Array) -> Positions:
    """A draw from the prior. Half the time its continuous sites are moved near 0, where a vague prior seldom goes."""
    for_prior, for_places, for_choice = jax.random.split(quick_key(key), 3)
    drawn = positions_of(steps.whole(trials, {}, for_prior))
    vector, unravel = ravel_pytree({name: each for name, each in drawn.items() if name not in discrete(drawn)})
    near_zero = jax.random.uniform(for_places, vector.shape, float, -2, 2)
    return drawn | unravel(jnp.where(jax.random.bernoulli(for_choice), vector, near_zero))


def _log_joint(sites: Sites, positions: Positions) -> Array:
    return total(log_priors(sites, positions)) + total(log_likelihoods(sites))


def _trials_apart(model: Model, parameters: Values, trials: Trials, index: Array, key: Array) -> Array:
    """The log density and the predictions, of the whole and from its trials."""
    steps = Steps(model, parameters, Task.of(trials))
    drawn = _somewhere(steps, trials, key)
    sites = steps.whole(trials, drawn)
    whole = jnp.append(_log_joint(sites, drawn), sites["prediction"]["value"])

    example_start, example_step = steps.example
    by_trial = {name: _parts(drawn[name], each.shape, trials.sizes.trials) for name, each in example_step.now.items()}
    if drawn.keys() != {*example_start.once, *by_trial} or any(each is None for each in by_trial.values()):
        return jnp.stack([whole, whole + jnp.inf])
    start = steps.start({name: drawn[name] for name in example_start.once})
    each = jax.vmap(lambda trial, now: steps.step(start.once, (), trial, now))(trials, by_trial)
    log = start.log_density + (each.log_prior + each.log_likelihood).sum()
    return jnp.stack([whole, jnp.append(log, each.records["prediction"])])


def _outcomes_apart(model: Model, parameters: Values, trials: Trials, index: Array, key: Array) -> Array:
    """The log density and the records, of the whole and from its outcomes."""
    steps = Steps(model, parameters, Task.of(trials))
    axes = {each.name: each.axes.index(OUTCOME) - len(each.axes) for each in (PREDICTION, *model.quantities)}

    def at(trials: Trials, positions: Positions) -> tuple[Positions, Array, dict[str, Array]]:
        sites = steps.whole(trials, positions)
        records = {name: jnp.moveaxis(sites[name]["value"], axes[name], 0) for name in axes}
        return positions_of(sites), _log_joint(sites, positions), records

    drawn = _somewhere(steps, trials, key)
    _, log, records = at(trials, drawn)
    whole = ravel_pytree([log, records])[0]

    alone = each_outcome_alone(trials)
    of_one, _, _ = jax.eval_shape(at, take(alone, 0), {})
    parts = {name: _parts(drawn[name], of_one[name].shape, trials.sizes.outcomes) for name in of_one.keys() & drawn}
    if drawn.keys() != of_one.keys() or any(each is None for each in parts.values()):
        return jnp.stack([whole, whole + jnp.inf])
    _, logs, records = jax.vmap(at)(alone, parts)
    return jnp.stack([whole, ravel_pytree([logs.sum(), records])[0]])


def _parts(position: Array, of_one: tuple[int, ...], count: int) -> Array | None:
    """A site's position (part, ...), or None unless it has exactly one part for each of `count` trials or outcomes."""
    for axis, size in enumerate(position.shape):
        if size == count and (*position.shape[:axis], 1, *position.shape[axis + 1 :]) == of_one:
            return jnp.moveaxis(position, axis, 0).reshape(size, *of_one)
    return None
