"""Running a declaration for its checks. They share one run, with all that they ask about, so it compiles only once."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
from numpyro import handlers

from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.declared.sites import is_factor, is_latent, log_density_of, observed, run_at, values_of
from cuewise.inference.jax_helpers import ANY_KEY, jit_per_model, untraced
from cuewise.inference.model import Model
from cuewise.inference.reference.evidence import is_exclusive
from cuewise.inference.rewriting import Site, rewritten
from cuewise.inference.validation import checked_trace


class Run(NamedTuple):
    values: dict[str, Array]  # of every site
    log_density: Array
    logs: dict[str, Array]  # of each observed site, element by element
    fixed_logs: Array  # of "outcome" at one fixed value, so that they tell of its distribution alone
    exclusive: bool  # whether it is one of the outcomes, as for a Categorical


def run_declaration(model: Model, parameters: Values, trials: Trials, given: Mapping[str, Array], seed: int = 0) -> Run:
    """The latent sites have the `given` values. Any others are drawn, from random numbers that `seed` fixes."""
    return jax.device_get(_run(model, parameters, trials, given, ANY_KEY + seed))


@jit_per_model
def _run(model: Model, parameters: Values, trials: Trials, given: Mapping[str, Array], key: Array) -> Run:
    def given_value(site: Site) -> Array | None:
        return given.get(site["name"]) if is_latent(site) else None

    declaration = rewritten(handlers.substitute(model.declaration, substitute_fn=given_value))
    _, sites = run_at(partial(declaration, trials, **parameters), {}, key)
    logs = {name: log_density_of(site) for name, site in sites.items() if site["type"] == "sample"}
    outcome = sites["outcome"]
    return Run(
        values=values_of(sites),
        log_density=sum(each.sum() for each in logs.values()),
        logs={name: logs[name] for name in observed(sites)},
        fixed_logs=log_density_of(outcome | {"value": outcome["fn"].support.feasible_like(outcome["value"])}),
        exclusive=is_exclusive(outcome, trials.sizes.outcomes),
    )


def factors(model: Model, parameters: Values, trials: Trials) -> list[str]:
    """The names of the declaration's `numpyro.factor` sites."""
    trace = partial(checked_trace, model, model.own(parameters), trials, ANY_KEY)
    return untraced(lambda: [name for name, site in trace().items() if is_factor(site)])


@jit_per_model
def for_each_key(model: Model, parameters: Values, trials: Trials, index: Array, keys: Array, *, run: Callable) -> Any:
    """`run(model, parameters, trials, index, key)` for many keys, stacked."""
    return jax.lax.map(partial(run, model, parameters, trials, index), keys, batch_size=32)
