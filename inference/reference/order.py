"""Whether a model's posterior depends on the order of the trials, or only on which of them came earlier.

Where it does not, all the runs of a design can share one reference.
"""

from collections.abc import Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.util import log_density

from cuewise.generative.parameters import Values
from cuewise.generative.stepwise import Task, beginning_of
from cuewise.generative.trials import Array, Trials, take
from cuewise.inference.declared.independence import has_independent_trials
from cuewise.inference.declared.sites import latent, values_of
from cuewise.inference.declared.steps import Steps
from cuewise.inference.jax_helpers import ANY_KEY, float64, keys
from cuewise.inference.model import Model, Sampler
from cuewise.inference.reference.evidence import conditioned
from cuewise.inference.reference.mistakes import reversed_from
from cuewise.inference.reference.probing import for_each_key
from cuewise.inference.seeding import seeded
from cuewise.inference.validation import checked_trace

SHUFFLES = 16
SHORTEST = 32  # trials in each, which are drawn from those given
PRIOR_DRAWS = 256


@float64
def ignores_order(model: Model, sampler: Sampler, parameters: Values, sequences: list[Trials]) -> bool:
    """Whether the posterior does so on trials like these `sequences`. The `sampler` must fit the declaration.

    A latent site for each trial may be a drift. It leaves the order idle if trials are independent, and do not read the
    time. Without such sites, the declaration is asked: on shuffled trials, many draws from its prior must keep their
    density and their prediction.
    """
    if sampler.ignores_order:
        return True
    rng = np.random.default_rng(0)
    if _has_trial_sites(model, parameters, sequences[0]):
        return all(_is_exchangeable(model, parameters, trials, rng) for trials in sequences)
    draw_keys = keys(rng, PRIOR_DRAWS)
    signature = partial(for_each_key, model, parameters, run=_signed)
    return all(
        np.allclose(signature(*one, draw_keys), signature(*other, draw_keys), rtol=1e-10, atol=1e-10)
        for trials in sequences
        for one, other in _shuffles(trials, rng)
    )


def _has_trial_sites(model: Model, parameters: Values, trials: Trials) -> bool:
    def latent_shapes(trials: Trials) -> dict[str, jax.ShapeDtypeStruct]:
        return jax.eval_shape(lambda: values_of(latent(checked_trace(model, model.own(parameters), trials, ANY_KEY))))

    return latent_shapes(trials) != latent_shapes(trials.padded(trials.sizes.trials + 1))


def _is_exchangeable(model: Model, parameters: Values, trials: Trials, rng: np.random.Generator) -> bool:
    shuffled = (mixed for (mixed, _), _ in _shuffles(trials, rng))
    return (
        not beginning_of(model.declaration)
        and has_independent_trials(model, parameters, *shuffled)
        and not Steps(model, parameters, Task.of(trials)).reads_time
    )


def _shuffles(trials: Trials, rng: np.random.Generator) -> Iterator[tuple[tuple[Trials, int], tuple[Trials, int]]]:
    """Pairs of a sequence and a trial in it. In both, that trial follows the same feedback, in another order."""
    count = max(trials.sizes.trials, SHORTEST)
    times = trials.padded(count).time  # they stay in place, as in the runs of a design
    for shuffle in range(SHUFFLES):
        mixed = take(trials, rng.integers(trials.sizes.trials, size=count))
        if shuffle % 2:  # trials that are all alike would hide their order
            mixed = reversed_from(count // 4, mixed._replace(cues=rng.permuted(mixed.cues, axis=1)))
        index, later = np.sort(rng.integers(count // 2, count, size=2)).tolist()
        others = np.delete(np.arange(count), index)
        order = np.r_[rng.permutation(others[:later]), index, others[later:]]
        known = mixed.before(index)._replace(time=times)
        yield (known, index), (take(known, order)._replace(time=times), later)


def _signed(model: Model, parameters: Values, trials: Trials, index: Array, key: Array) -> Array:
    """The log density of one draw from the prior, and its prediction for a trial."""
    log, sites = log_density(seeded(conditioned(model, index), key), (trials,), parameters, {})
    return jnp.append(log, sites["prediction"]["value"][index])
