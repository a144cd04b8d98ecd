"""A NumPyro model together with what a comparison needs to know about it, and the interface of a sampler."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cuewise.generative.errors import InputError
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.quantities import PREDICTION, Axis, Quantity

CHAINS = 4

type Check = Callable[[Values, Trials], None]
"""Raises InputError, with the reason and what to use instead, for trials that cannot be handled."""


def accept_all(parameters: Values, trials: Trials) -> None:
    """The check of something that takes any trials."""


def check_listed(owner: Any, **kinds: type) -> None:
    """Refuse a field that is not a tuple or list of its kind. The usual cause is a missing comma."""
    for name, kind in kinds.items():
        listed = getattr(owner, name)
        if not isinstance(listed, tuple | list) or not all(isinstance(each, kind) for each in listed):
            raise InputError(f"{owner.name}: {name} must be a tuple of {kind.__name__}s; for just one, write (one,)")
        for quantity in listed if kind is Quantity else ():
            check_listed(quantity, axes=Axis)


class Draws(NamedTuple):
    """One quantity's posterior, given the feedback before one trial.

    `values` and `mean` have the quantity's axes, then chain and draw; `variance` has the quantity's alone.
    A sampler that can integrate part of the model out says so in `mean` and `variance`, which give far
    smaller Monte Carlo errors than `values` do. An exact method gives a `mean` with one chain of one draw.
    """

    values: Array  # (..., chain, draw)
    mean: Array | None = None  # (..., chain, draw): averages to the posterior mean; `values` by default
    variance: Array = 0.0  # (...): what the posterior variance has beyond that of `mean`; 0 if it is not known

    @property
    def means(self) -> Array:
        return self.values if self.mean is None else self.mean


type Posterior = Mapping[str, Draws]
"""Draws by name, as `Sampler` lists them."""


class Point(NamedTuple):
    """One value of everything in a model, as a sampler takes the model to be. The declaration must agree."""

    sites: Mapping[str, Array]  # every latent site, "prediction" and the quantities, shaped as in the declaration
    log_density: Array  # of the latent sites and the observations together, constants included
    trials: Trials | None = None  # the trials that it is for, if not those that were given


type Assumption = Callable[[Values, Trials, np.random.Generator], Point]
"""Gives a random Point."""


class Sampler(NamedTuple):
    """A way to compute a model's posterior.

    `sample(model, parameters, trials, at, draws, rng)` takes:

    - `model`: the Model, whose declaration a hand-derived sampler need not read;
    - `parameters`: a value for each of the model's parameters, and perhaps for a learner's too;
    - `trials`: one whole sequence, with all its feedback;
    - `at`: the indices of the trials to predict, ascending and counted from 0;
    - `draws`: how many draws each of the four chains must have;
    - `rng`: the NumPy generator from which all its random numbers must come.

    For each index in turn, it yields the posterior given `trials.before(index)`, as a dict of Draws; `as_draws` makes
    one from arrays. It must have "prediction" and each of the model's quantities. These keys are a sampler's own:

    - "diverging" is 1 for a divergent transition, and "nuts_energy" is the energy. Both go to `sample_stats`.
    - "witness" is a draw's population in the general sampler, 1 or 2. It needs "walk_settled", "walk_trend" and
      "walk_acceptance" beside it, which say whether warm-up ended, how far walkers drifted, and how often they moved.

    `assumes(parameters, trials, rng)` gives a random Point of the model that the sampler was derived from. With
    `ignores_order`, the posterior depends only on which trials came earlier, so that runs can share it.
    """

    name: str  # by which a user picks it: "mcmc" or "exact", as a rule
    summary: str
    sample: Callable[["Model", Values, Trials, Sequence[int], int, np.random.Generator], Iterator[Posterior]]
    check: Check = accept_all
    target_mcse: float = 0.003  # of a choice probability
    max_draws: int = 64_000  # a chain
    assumes: Assumption | None = None
    ignores_order: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """A generative model.

    `declaration(trials, **parameters)` is a plain NumPyro function. It observes a site "outcome", masked by
    `trials.feedback`, and records "prediction" (trial, outcome) and a site for each of `quantities`. A site
    that changes from trial to trial has the trial as an extra first axis.
    """

    name: str
    summary: str = ""
    citation: str = ""  # its sources, as a Learner gives them
    declaration: Callable[..., None]
    parameters: tuple[Parameter, ...]
    quantities: tuple[Quantity, ...] = ()
    samplers: tuple[Sampler, ...] = ()  # its own, best first; the general sampler is the fallback
    continuous: bool = True  # False keeps the general sampler and NUTS away, so that only its own are used
    multimodal: bool = False  # True if only a search finds its modes, so that `posterior:` cannot stand for it
    independent_outcomes: bool = False  # True if they share no site, so that each can be learned apart
    check: Check = accept_all
    # For heavy tails: the order below which a quantity's posterior moments exist, given these trials' feedback.
    moments: Callable[[Values, Trials], Mapping[str, Array]] = lambda parameters, trials: {}
    # For a prior that is only a surrogate for a flat one: where the feedback before `index` determines a quantity.
    identified: Callable[[Values, Trials, int], Mapping[str, Array]] = lambda parameters, trials, index: {}

    def __post_init__(self) -> None:
        check_listed(self, parameters=Parameter, quantities=Quantity, samplers=Sampler)

    def own(self, parameters: Values) -> dict[str, Any]:
        """Those of `parameters` that the declaration takes."""
        return {each.name: parameters[each.name] for each in self.parameters}


def at_trial(model: Model, sites: Mapping[str, Array], index: Array) -> dict[str, Array]:
    """The prediction and the quantities at one trial, from the sites of one run of the declaration."""
    return {
        each.name: sites[each.name][index] if np.ndim(sites[each.name]) > len(each.axes) else sites[each.name]
        for each in (PREDICTION, *model.quantities)
    }
