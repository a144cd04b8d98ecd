"""A declaration as a density on one unconstrained vector, evaluated for many walkers at once.

This is all that the general reference compiles. Its moves are plain NumPy, on positions (walker, coordinate).

The vector holds the sites that are not integrated out. A discrete site is held as a *label*: a real number near its
value times LABELS_APART, with a standard normal density about that. So every coordinate is continuous.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax.flatten_util import ravel_pytree
from numpyro import distributions as dist
from numpyro import handlers
from numpyro.infer.reparam import LocScaleReparam
from numpyro.primitives import Messenger

from cuewise.generative.errors import InputError
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.declared.marginal import LinearOut, Marginal, Records
from cuewise.inference.declared.sites import Positions, Sites, is_boolean, latent, positions_of, run_at, values_of
from cuewise.inference.declared.steps import discrete, zeros_from
from cuewise.inference.jax_helpers import ANY_KEY, in_batches, jit_per_model, keys, untraced
from cuewise.inference.model import Model
from cuewise.inference.reference.kernel import Problem
from cuewise.inference.rewriting import Site, core_of, rewritten
from cuewise.inference.seeding import key_for, quick_key
from cuewise.inference.validation import checked_trace

WALKERS = 512  # of one population; every compiled call takes this many
CACHE_NUMBERS = 2**16  # outcomes of the walkers that are evaluated side by side
LOCATION_SCALE = (dist.Normal, dist.StudentT, dist.Laplace, dist.Cauchy, dist.Logistic)
LABELS_APART = 20.0  # standard deviations, so that no label is ever taken for its neighbour


class Axis(NamedTuple):
    """One of a site. Sites share it if it has the same plate; or without one, the same size and place."""

    plate: str
    size: int
    place: int  # from the end, or 0 in a plate


@dataclass(frozen=True)
class Density:
    """The prior, times the likelihood to some `power`. A power of 1 gives the posterior.

    Unless it is `centred`, a position gives each site with a location and a scale in units of that scale.
    """

    problem: Problem
    marginal: Marginal
    power: float = 1.0
    centred: bool = True

    def prior_draws(self, rng: np.random.Generator, even: bool = False) -> Array:
        """Positions from the prior. With `even`, the sides of every switch or mixture are equally likely."""
        return self._each(_draw, keys(rng, WALKERS), float(even), 0.0)

    def level_draws(self, rng: np.random.Generator) -> Array:
        """Positions at which all the elements of each site share one value, drawn from the prior."""
        return self._each(_draw, keys(rng, WALKERS), 1.0, 1.0)

    def logs(self, positions: Array) -> Array:
        """The log prior and the log likelihood (2, walker) of positions (walker, coordinate)."""
        return _finite(np.array(self._each(_logs, positions, self.marginal)))

    def log_likelihood(self, positions: Array) -> Array:
        return self.logs(positions)[1]

    def log(self, positions: Array) -> Array:
        prior, likelihood = self.logs(positions)
        return _finite(prior + self.power * likelihood)

    def slope(self, positions: Array, prior_power: float = 1.0) -> tuple[Array, Array]:
        """The log density and its gradient, with the prior raised to `prior_power`."""
        log, gradient = self._each(_slope, positions, self.marginal, prior_power, float(self.power))
        return _finite(log), gradient

    def records(self, positions: Array, rng: np.random.Generator) -> Records:
        """The prediction and the quantities (walker, ...) at the problem's trial."""
        return self._each(_records, (positions, keys(rng, len(positions))), self.marginal)

    def interacting(self, positions: Array, rng: np.random.Generator) -> Array:
        """Which coordinates (coordinate, coordinate) of the sites that are integrated out do so at any position.

        Each position has feedback on its own random part of the trials, since over them all two terms may cancel.
        """
        taught = rng.random((len(positions), self.problem.trials.sizes.trials)) < rng.random((len(positions), 1))
        return self._each(_interacting, (positions, taught), self.marginal).any(0)

    def labels(self) -> Array:
        """The coordinates that hold discrete sites."""
        zeros = _Layout(self.problem, self.marginal.names).zeros
        is_label = [np.full(zeros[name].size, name in discrete(zeros)) for name in sorted(zeros)]
        return np.flatnonzero(np.concatenate([[], *is_label]))

    def places(self) -> list[tuple[Array, tuple[Axis, ...]]]:
        """Each site's coordinates, in its own shape, with its axes."""
        return _Layout(self.problem, self.marginal.names).places()

    def decentre(self, positions: Array) -> Array:
        """From the positions of this centred density to those of the non-centred one."""
        return self._each(_decentre, positions)

    def recentre(self, positions: Array) -> Array:
        return self._each(_recentre, positions)

    def _each(self, function: Callable, rows: Any, *shared: Any) -> Any:
        settings = {"function": function, "integrated": self.marginal.names, "centred": self.centred}
        count = len(jax.tree.leaves(rows)[0])

        def of_batch(batch: Array) -> Any:
            return _each_walker(*self.problem, shared, jax.tree.map(lambda each: each[batch], rows), **settings)

        return in_batches(of_batch, count, WALKERS)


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
    rows: Any,
    *,
    function: Callable,
    integrated: frozenset[str],
    centred: bool,
) -> Any:
    layout = _Layout(Problem(model, parameters, trials, index), integrated)
    if not centred:
        layout = layout.non_centred()
    side_by_side = min(WALKERS, 2 ** (CACHE_NUMBERS // trials.outcomes.size).bit_length())
    each = jax.vmap(lambda row: function(layout, row, *shared))
    found = jax.lax.map(
        each, jax.tree.map(lambda part: part.reshape(WALKERS // side_by_side, side_by_side, *part.shape[1:]), rows)
    )
    return jax.tree.map(lambda part: part.reshape(WALKERS, *part.shape[2:]), found)


class _Layout(NamedTuple):
    """How a problem's sites lie in a vector, without those that are `integrated` out."""

    problem: Problem
    integrated: frozenset[str]

    def sites(self, positions: Positions, key: Array = ANY_KEY, even: Array = 0.0) -> Sites:
        model, parameters, trials, _ = self.problem
        declaration: Callable = _EvenMixtures(rewritten(model.declaration), even)
        return run_at(partial(declaration, trials, **parameters), positions, key)[1]

    def sampled(self, sites: Sites) -> Positions:
        return {name: each for name, each in positions_of(sites).items() if name not in self.integrated}

    @property
    def zeros(self) -> Positions:
        return zeros_from(lambda: self.sampled(self.sites({})))

    def read(self, vector: Array) -> tuple[Positions, Positions]:
        """The sites' positions, and how far each label lies from its site's value."""
        zeros = self.zeros
        held = ravel_pytree({name: np.zeros(each.shape) for name, each in zeros.items()})[1](vector) if zeros else {}
        values = {name: jnp.round(held[name] / LABELS_APART).astype(int) for name in discrete(zeros)}
        return held | values, {name: held[name] - LABELS_APART * each for name, each in values.items()}

    @staticmethod
    def write(positions: Positions, offsets: Positions) -> Array:
        labels = {name: LABELS_APART * positions[name] + each for name, each in offsets.items()}
        return ravel_pytree(positions | labels)[0].astype(float)

    def places(self) -> list[tuple[Array, tuple[Axis, ...]]]:
        def plates_of(site: Site) -> dict[int, str]:
            return {len(site["fn"].batch_shape) + plate.dim: plate.name for plate in site["cond_indep_stack"]}

        plates = untraced(lambda: {name: plates_of(site) for name, site in latent(self.sites({})).items()})
        found, start = [], 0
        for name, zeros in sorted(self.zeros.items()):
            axes = tuple(
                Axis(plates[name][axis], size, 0) if axis in plates[name] else Axis("", size, zeros.ndim - axis)
                for axis, size in enumerate(zeros.shape)
            )
            found.append((start + np.arange(zeros.size).reshape(zeros.shape), axes))
            start += zeros.size
        return found

    def non_centred(self) -> "_Layout":
        """The same posterior, in which NumPyro derives a site NAME from a standard one, NAME_decentered."""

        def decentring(site: Site) -> LocScaleReparam | None:
            is_spared = site["name"] in self.integrated or site["name"].endswith("_decentered")
            is_centred = site["value"] is None and not is_spared
            return LocScaleReparam(0) if is_centred and type(core_of(site["fn"])) in LOCATION_SCALE else None

        declaration = handlers.reparam(rewritten(self.problem.model.declaration), decentring)
        return self._replace(problem=self.problem._replace(model=replace(self.problem.model, declaration=declaration)))


class _EvenMixtures(Messenger):
    """Moves the weights of every mixture, and the chances of every switch, this `share` of the way to equal ones."""

    def __init__(self, declaration: Callable, share: Array) -> None:
        super().__init__(declaration)
        self.share = share

    def process_message(self, site: Site) -> None:
        def is_mixing(part: Any) -> bool:
            return isinstance(
                part, dist.CategoricalProbs | dist.CategoricalLogits | dist.BernoulliProbs | dist.BernoulliLogits
            )

        def evened(part: Any) -> Any:
            if not is_mixing(part):
                return part
            if part.support is dist.constraints.boolean:
                return dist.BernoulliProbs((1 - self.share) * part.probs + self.share / 2)
            return dist.CategoricalProbs((1 - self.share) * part.probs + self.share / part.probs.shape[-1])

        is_to_be_drawn = site["type"] == "sample" and site["value"] is None
        if is_to_be_drawn and any(map(is_mixing, jax.tree.leaves(site["fn"], is_mixing))):
            site["fn"] = jax.tree.map(evened, site["fn"], is_leaf=is_mixing)
        elif is_to_be_drawn and is_boolean(site):  # switches of another kind, which may not be independent
            for_own, for_share, for_tosses = jax.random.split(quick_key(numpyro.prng_key()), 3)
            own = site["fn"].sample(key_for(site, for_own))
            tossed = jax.random.bernoulli(for_tosses, shape=own.shape)
            site["value"] = jnp.where(jax.random.uniform(for_share) < self.share, tossed, own)


def _draw(layout: _Layout, key: Array, even: Array, level: Array) -> Array:
    model, parameters, trials, _ = layout.problem
    if not latent(checked_trace(model, parameters, trials, key)):
        raise InputError(f"{model.name}: the declaration samples no latent site, so it has no posterior")
    drawn = layout.sampled(layout.sites({}, key, even))
    drawn = jax.tree.map(lambda site: jnp.where(level, site.ravel()[0], site), drawn)
    offsets = {
        name: jax.random.normal(jax.random.fold_in(quick_key(key), number), drawn[name].shape)
        for number, name in enumerate(discrete(drawn))
    }
    return layout.write(drawn, offsets)


def _logs(layout: _Layout, vector: Array, marginal: Marginal) -> tuple[Array, Array]:
    """The log prior and the log likelihood. A `numpyro.factor` counts with the likelihood."""
    positions, offsets = layout.read(vector)
    prior, likelihood = marginal.logs(layout.problem, positions)
    return prior - sum((each**2).sum() for each in offsets.values()) / 2, likelihood


def _slope(layout: _Layout, vector: Array, marginal: Marginal, prior_power: Array, power: Array) -> tuple[Array, Array]:
    def log(vector: Array) -> Array:
        prior, likelihood = _logs(layout, vector, marginal)
        return prior_power * prior + power * likelihood

    return jax.value_and_grad(log)(vector)


def _records(layout: _Layout, row: tuple[Array, Array], marginal: Marginal) -> Records:
    vector, key = row
    return marginal.records(layout.problem, layout.read(vector)[0], quick_key(key))


def _interacting(layout: _Layout, row: tuple[Array, Array], marginal: LinearOut) -> Array:
    vector, taught = row
    trials = layout.problem.trials
    problem = layout.problem._replace(trials=trials._replace(feedback=trials.feedback & taught[:, None]))
    (precision,) = marginal.precision(problem, layout.read(vector)[0])[1]
    return (precision != 0) & jnp.isfinite(precision).all()


def _decentre(layout: _Layout, vector: Array) -> Array:
    positions, offsets = layout.read(vector)
    sites = layout.sites(positions)
    for name in sorted(positions.keys() - layout.non_centred().zeros):
        prior = core_of(sites[name]["fn"])
        positions[f"{name}_decentered"] = (positions.pop(name) - prior.loc) / prior.scale
    return layout.write(positions, offsets)


def _recentre(layout: _Layout, vector: Array) -> Array:
    other = layout.non_centred()
    positions, offsets = other.read(vector)
    values = values_of(other.sites(positions)) | positions
    return layout.write({name: values[name] for name in layout.zeros}, offsets)
