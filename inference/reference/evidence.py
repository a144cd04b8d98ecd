"""What counts as evidence for a trial's prediction: the earlier feedback, and any cues that the model generates.

A learner sees a trial's cues before it predicts. If the model generates cues, they are evidence about its latent sites,
though the declaration masks them together with that trial's outcome. `conditioned` puts them back, and keeps out those
of every other trial without feedback, so that the prediction's mean becomes E[P(cues)·prediction] / E[P(cues)].
A site with `infer={"informs_prediction": False}` is left as it is declared.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax.interpreters.partial_eval import dce_jaxpr
from numpyro import distributions as dist
from numpyro import handlers

from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.declared.sites import (
    is_boolean,
    latent,
    log_density_of,
    log_likelihoods,
    observations,
    total,
    values_of,
)
from cuewise.inference.jax_helpers import ANY_KEY
from cuewise.inference.model import Model
from cuewise.inference.rewriting import ADDED, Site, rewritten
from cuewise.inference.validation import checked_trace

MAX_LISTED = 8  # outcomes, whose every pattern is tried where the cues depend on them


class CueSite(NamedTuple):
    """A site that observes the cues."""

    trial_axis: int | None  # of its log density, if that has one
    summed_over: Array | None  # (pattern, outcome) all that can happen on a trial, if the cues depend on outcomes


def log_likelihood(sites: dict[str, Site]) -> Array:
    """Of everything that a trace observes, factors included."""
    return total(log_likelihoods(sites))


def cue_sites(model: Model, parameters: Values, trials: Trials) -> dict[str, CueSite]:
    """The sites whose observed value, or whose factor, is computed from the cues and not from the outcomes."""
    patterns = None

    def others(trials: Trials) -> dict[str, tuple[Array, Array]]:
        nonlocal patterns
        sites = checked_trace(model, parameters, trials, ANY_KEY)
        patterns = _outcome_patterns(sites["outcome"], trials.sizes.outcomes)
        return observations(sites)

    traced, shapes = jax.make_jaxpr(others, return_shape=True)(trials)
    if not shapes:
        return {}
    longer = jax.eval_shape(lambda: others(jax.tree.map(lambda part: jnp.concatenate([part, part]), trials)))
    places = jax.tree.unflatten(jax.tree.structure(shapes), range(2 * len(shapes)))

    def reads(place: int) -> Trials:
        """For each array of the trials, whether this result is computed from it."""
        return Trials(*dce_jaxpr(traced.jaxpr, [each == place for each in range(2 * len(shapes))])[1])

    observing_cues = {}
    for name, (value, log) in places.items():
        if reads(value).cues and not reads(value).outcomes:
            grown = np.flatnonzero(np.not_equal(shapes[name][1].shape, longer[name][1].shape))
            trial_axis = int(grown[0]) if len(grown) else None
            observing_cues[name] = CueSite(trial_axis, patterns if reads(log).outcomes else None)
    return observing_cues


def conditioned(model: Model, index: Array) -> Callable[..., None]:
    """The declaration, for trials with feedback only before `index`, given the cues of that trial as well."""

    def declaration(trials: Trials, /, **parameters: Array) -> None:
        with handlers.block():
            generated = cue_sites(model, parameters, trials)
        if not generated:
            return rewritten(model.declaration)(trials, **parameters)
        with handlers.block(hide=[*generated, "prediction"]), handlers.trace() as sites:
            rewritten(model.declaration)(trials, **parameters)
        again = handlers.substitute(rewritten(model.declaration), values_of(latent(sites)))
        prediction = jnp.asarray(sites["prediction"]["value"], float)
        with handlers.block():
            log, expected = _given_cues(partial(again, **parameters), trials, index, generated, prediction[index])
        numpyro.factor(f"{ADDED}the cues", log)
        numpyro.deterministic("prediction", prediction.at[index].set(expected))

    return declaration


def _given_cues(
    declaration: Callable, trials: Trials, index: Array, generated: dict[str, CueSite], prediction: Array
) -> tuple[Array, Array]:
    """The log density of the cues of trial `index` and of those with feedback; and that trial's prediction."""
    present = (jnp.arange(trials.sizes.trials) == index)[:, None] & trials.possible

    def given(outcomes: Array) -> tuple[Array, Array]:
        """The log density of the cues, and that of these outcomes on the present trial."""
        told = trials._replace(outcomes=trials.outcomes + present * outcomes, feedback=trials.feedback | present)
        sites = handlers.trace(declaration).get_trace(told)
        of_cues = jnp.zeros(())
        for name, (axis, _) in generated.items():
            log = log_density_of(sites[name])
            of_cues += (log if axis is None else jnp.where(told.feedback.any(1), jnp.moveaxis(log, axis, -1), 0)).sum()
        log = log_density_of(sites["outcome"])
        return of_cues, log[index].sum() if log.ndim else log

    patterns = next((each.summed_over for each in generated.values() if each.summed_over is not None), None)
    if patterns is None:
        return given(0)[0], prediction
    # As in naive Bayes, the cues depend on the trial's outcome. That is not known yet, and is summed out. Where
    # outcomes cannot be listed, `mistakes.py` refuses such a model.
    cues, outcomes = jax.vmap(given)(patterns)
    possible = present.any(0)
    prior = jax.nn.log_softmax(jnp.where((patterns <= possible).all(1), outcomes, -jnp.inf))
    # A prediction that is the outcome's chance before the cues are seen becomes its chance after them.
    before, after = (jax.nn.softmax(each) @ patterns for each in (prior, prior + cues))
    stated = prediction * possible
    if (patterns.sum(1) == 1).all():  # outcomes that exclude each other share out their chances among the possible
        stated /= stated.sum()
    is_prior = jnp.allclose(stated, before, rtol=1e-7, atol=1e-12)
    return jax.nn.logsumexp(prior + cues), jnp.where(is_prior, after, prediction)


def is_exclusive(outcome: Site, count: int) -> bool:
    """Whether this site takes exactly one of `count` outcomes to come on a trial."""
    return isinstance(outcome["fn"].support, dist.constraints.multinomial) or jnp.size(outcome["value"][0]) < count


def _outcome_patterns(outcome: Site, count: int) -> Array | None:
    """All that can happen on a trial (pattern, outcome), if that can be listed."""
    if is_exclusive(outcome, count):
        return np.eye(count)
    if is_boolean(outcome) and count <= MAX_LISTED:
        return np.array(list(product([0.0, 1.0], repeat=count)))
    return None
