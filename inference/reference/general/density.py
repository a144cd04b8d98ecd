"""A declaration as a density on one unconstrained vector, evaluated for many walkers at once.

This is all that the general reference compiles. Its moves are plain NumPy, on positions (walker, coordinate).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from numpyro import handlers
from numpyro.distributions import CategoricalLogits, CategoricalProbs, Cauchy, Laplace, Logistic, Normal, StudentT
from numpyro.infer.reparam import LocScaleReparam
from numpyro.infer.util import constrain_fn, potential_energy, unconstrain_fn
from numpyro.primitives import Messenger

from cuewise.generative.errors import InputError
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.jax_helpers import ANY_KEY, jit_per_model, keys
from cuewise.inference.model import Model, at_trial
from cuewise.inference.reference.evidence import conditioned
from cuewise.inference.reference.kernel import Problem
from cuewise.inference.rewriting import Site, core_of, rewritten
from cuewise.inference.validation import checked_trace, is_factor, latent_values, observed_sites

WALKERS = 512  # of one population; every compiled call takes this many
CACHE_NUMBERS = 2**16  # outcomes of the walkers that are evaluated side by side
LOCATION_SCALE = (Normal, StudentT, Laplace, Cauchy, Logistic)


@dataclass(frozen=True)
class Density:
    """The prior, times the likelihood to some `power`. A power of 1 gives the posterior.

    Unless it is `centred`, a position gives each site with a location and a scale in units of that scale.
    """

    problem: Problem
    power: float = 1.0
    centred: bool = True

    def prior_draws(self, rng: np.random.Generator, even: bool = False) -> Array:
        """Positions from the prior. With `even`, the components of every mixture are equally likely."""
        return self._each(_draw, keys(rng, WALKERS), float(even), 0.0)

    def level_draws(self, rng: np.random.Generator) -> Array:
        """Positions at which all the elements of each site share one value, drawn from the prior."""
        return self._each(_draw, keys(rng, WALKERS), 1.0, 1.0)

    def log_likelihood(self, positions: Array) -> Array:
        return _finite(self._each(_logs, positions)[1])

    def log(self, positions: Array) -> Array:
        """The log density (walker,) of positions (walker, coordinate)."""
        prior, likelihood = self._each(_logs, positions)
        return _finite(prior + self.power * likelihood)

    def slope(self, positions: Array, prior_power: float = 1.0) -> tuple[Array, Array]:
        """The log density and its gradient, with the prior raised to `prior_power`."""
        log, gradient = self._each(_slope, positions, prior_power, float(self.power))
        return _finite(log), gradient

    def records(self, positions: Array) -> dict[str, Array]:
        """The prediction and the quantities (walker, ...) at the problem's trial."""
        return self._each(_records, positions)

    def decentre(self, positions: Array) -> Array:
        """From the positions of this centred density to those of the non-centred one."""
        return self._each(_decentre, positions)

    def recentre(self, positions: Array) -> Array:
        return self._each(_recentre, positions)

    def _each(self, function: Callable, rows: Array, *shared: float) -> Any:
        run = partial(_each_walker, *self.problem, shared, function=function, centred=self.centred)
        parts = [run(part) for part in np.split(rows, len(rows) // WALKERS)]
        return jax.tree.map(lambda *each: np.concatenate(each), *parts)


def factors(model: Model, parameters: Values, trials: Trials) -> list[str]:
    """The names of the declaration's `numpyro.factor` sites."""
    names: list[str] = []

    def look() -> None:
        sites = checked_trace(model, parameters, trials, ANY_KEY)
        names.extend(name for name, site in sites.items() if is_factor(site))

    jax.eval_shape(look)
    return names


def _finite(logs: Array) -> Array:
    """A position whose density cannot be computed has none."""
    return np.where(np.isfinite(logs), logs, -np.inf)


@jit_per_model
def _each_walker(
    model: Model,
    parameters: Values,
    trials: Trials,
    index: Array,
    shared: tuple,
    rows: Array,
    *,
    function: Callable,
    centred: bool,
) -> Any:
    problem = Problem(model, parameters, trials, index)
    if not centred:
        problem = _non_centred(problem)
    side_by_side = min(WALKERS, 2 ** (CACHE_NUMBERS // trials.outcomes.size).bit_length())
    return jax.lax.map(lambda row: function(problem, row, *shared), rows, batch_size=side_by_side)


class _EvenMixtures(Messenger):
    """Moves the weights of every mixture this `share` of the way to equal ones."""

    def __init__(self, declaration: Callable, share: Array) -> None:
        super().__init__(declaration)
        self.share = share

    def process_message(self, site: Site) -> None:
        def is_mixing(part: Any) -> bool:
            return isinstance(part, CategoricalProbs | CategoricalLogits)

        def evened(part: Any) -> Any:
            if not is_mixing(part):
                return part
            return CategoricalProbs((1 - self.share) * part.probs + self.share / part.probs.shape[-1])

        if site["type"] == "sample" and any(map(is_mixing, jax.tree.leaves(site["fn"], is_mixing))):
            site["fn"] = jax.tree.map(evened, site["fn"], is_leaf=is_mixing)


def _unconstrained_draw(problem: Problem, key: Array, even: Array) -> dict[str, Array]:
    model, parameters, trials, _ = problem
    declaration = rewritten(model.declaration)
    sites = handlers.trace(handlers.seed(_EvenMixtures(declaration, even), key)).get_trace(trials, **parameters)
    return unconstrain_fn(declaration, (trials,), parameters, latent_values(sites))


def _draw(problem: Problem, key: Array, even: Array, level: Array) -> Array:
    if not latent_values(checked_trace(problem.model, problem.parameters, problem.trials, key)):
        raise InputError(f"{problem.model.name}: the declaration samples no latent site, so it has no posterior")
    drawn = _unconstrained_draw(problem, key, even)
    return ravel_pytree(jax.tree.map(lambda site: jnp.where(level, site.ravel()[:1], site), drawn))[0]


def _shapes(problem: Problem) -> dict[str, jax.ShapeDtypeStruct]:
    return jax.eval_shape(lambda: _unconstrained_draw(problem, ANY_KEY, 0.0))


def _by_site(problem: Problem, position: Array) -> dict[str, Array]:
    return ravel_pytree(jax.tree.map(lambda each: jnp.zeros(each.shape), _shapes(problem)))[1](position)


def _logs(problem: Problem, position: Array) -> tuple[Array, Array]:
    """The log prior and the log likelihood. A `numpyro.factor` counts with the likelihood."""
    declaration = conditioned(problem.model, problem.index)
    arguments = ((problem.trials,), problem.parameters)
    sites = checked_trace(problem.model, problem.parameters, problem.trials, ANY_KEY)
    unobserved = handlers.block(rewritten(problem.model.declaration), hide=list(observed_sites(sites)))
    latent = _by_site(problem, position)
    prior = -potential_energy(unobserved, *arguments, latent)
    joint = -potential_energy(declaration, *arguments, latent)
    return prior, joint - prior


def _slope(problem: Problem, position: Array, prior_power: Array, power: Array) -> tuple[Array, Array]:
    def log(position: Array) -> Array:
        prior, likelihood = _logs(problem, position)
        return prior_power * prior + power * likelihood

    return jax.value_and_grad(log)(position)


def _values(problem: Problem, latent: dict[str, Array]) -> dict[str, Array]:
    """Every latent and derived site, from the unconstrained values of the latent ones."""
    model, parameters, trials, index = problem
    return constrain_fn(conditioned(model, index), (trials,), parameters, latent, return_deterministic=True)


def _records(problem: Problem, position: Array) -> dict[str, Array]:
    return at_trial(problem.model, _values(problem, _by_site(problem, position)), problem.index)


def _non_centred(problem: Problem) -> Problem:
    """The same posterior, in which NumPyro derives a site NAME from a standard one, NAME_decentered."""

    def decentring(site: Site) -> LocScaleReparam | None:
        is_centred = site["value"] is None and not site["name"].endswith("_decentered")
        return LocScaleReparam(0) if is_centred and type(core_of(site["fn"])) in LOCATION_SCALE else None

    declaration = handlers.reparam(rewritten(problem.model.declaration), decentring)
    return problem._replace(model=replace(problem.model, declaration=declaration))


def _decentre(problem: Problem, position: Array) -> Array:
    latent = _by_site(problem, position)
    declaration = handlers.substitute(rewritten(problem.model.declaration), _values(problem, latent))
    sites = handlers.trace(declaration).get_trace(problem.trials, **problem.parameters)
    for name in sorted(latent.keys() - _shapes(_non_centred(problem))):
        prior = core_of(sites[name]["fn"])
        latent[f"{name}_decentered"] = (latent.pop(name) - prior.loc) / prior.scale
    return ravel_pytree(latent)[0]


def _recentre(problem: Problem, position: Array) -> Array:
    other = _non_centred(problem)
    latent = _by_site(other, position)
    values = _values(other, latent) | latent
    return ravel_pytree({name: values[name] for name in _shapes(problem)})[0]
