"""The probability of people's responses under a learner.

The learner sees a person's trials, whatever they answered, and its predictions give the probability of each
response. So a missed response still teaches, but adds no likelihood. A lapse rate ε mixes guesses into the choices,
P = (1 − ε)·P + ε / options. A random learner's probabilities are averaged over a fixed set of runs, which
makes its likelihood an ordinary function of its parameters.

A "lane" is one person under one set of parameters. Lanes run side by side, in batches of one width.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cuewise.comparisons.fitting.candidates import Candidate
from cuewise.comparisons.fitting.responses import Choice, Rating, Response
from cuewise.generative.parameters import Values
from cuewise.generative.people import Observed
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array, Trials, take
from cuewise.inference import streaming
from cuewise.inference.jax_helpers import Static, float64, in_batches, keys
from cuewise.inference.learner import Belief, Learner
from cuewise.inference.quantities import ATTENTION, CUE
from cuewise.inference.response import log_choices, options
from cuewise.inference.validation import RAISED, checked_init, checked_step

WIDTH = 128  # lanes at once; fewer if their states would overflow the cache, or their trials the memory
STATE_BYTES = 2**21
TRIAL_BYTES = 2**27
SETS = 64  # of parameters in one lane, where a person has very many
NARROW = 8  # the width for the last few lanes of a search
SECANT = 0.03  # the half-width over which a learner with discrete steps is given a slope

type Shared = tuple[Values, Array]
"""What all lanes have in common: the fixed parameters, and a key for each run."""


class Local(NamedTuple):
    """The log-likelihood near a point."""

    value: Array  # (lane,)
    gradient: Array  # (lane, parameter)
    information: Array  # (lane, parameter, parameter) Fisher's: the curvature that the learner itself expects


class Report(NamedTuple):
    """Everything that a learner says of a person's trials, before the feedback on each."""

    response: Response
    pointwise: Array  # (trial,) the log-likelihood
    choices: Array  # (trial, answer) probabilities
    rating: Array | None  # (trial,) the mean
    prediction: Array  # (trial, outcome)
    attention: Array | None  # (trial, cue)
    raised: dict[str, Array]  # whether each caution was


def _scan(learner: Learner, parameters: Values, trials: Trials, restarts: Array | None, key: Array) -> dict[str, Any]:
    """The learner's beliefs on every trial. At a restart, its state is what it was before trial 1."""
    if restarts is None:
        return streaming.scan(learner, parameters, trials, key)
    fresh = checked_init(learner, parameters, trials.sizes, key)

    def step(state: Any, now: tuple[Trials, Array]) -> tuple[Any, Any]:
        trial, is_restart = now
        state = jax.tree.map(partial(jnp.where, is_restart), fresh, state)
        return checked_step(learner, parameters, state, trial)

    return jax.lax.scan(step, fresh, (trials, restarts))[1]


@dataclass(frozen=True)
class Lane:
    """What is compiled: a learner, its static parameters, and the names of the free ones."""

    learner: Learner
    static: Static
    names: tuple[str, ...]
    lapses: bool

    def _respond(self, shared: Shared, free: Array, trials: Trials, observed: Observed) -> tuple[Response, dict]:
        """The response that is expected on each trial, and the beliefs (run, trial, ...) behind it."""
        learner = self.learner
        fixed, run_keys = shared
        parameters = {**dict(self.static), **fixed, **dict(zip(self.names, free, strict=True))}
        run = partial(_scan, learner, parameters, trials, observed.restarts)
        # One run is quicker without an axis for runs inside its loop.
        beliefs = jax.vmap(run)(run_keys) if learner.random else jax.tree.map(lambda each: each[None], run(run_keys[0]))

        logs = log_choices(learner.response, parameters, beliefs["prediction"], trials.possible)
        choice = Choice(logs[0])
        if learner.random or self.lapses:
            lapse = parameters["lapse"] if self.lapses else 0.0
            is_open = options(trials.possible)
            chances = (1 - lapse) * jnp.exp(logs).mean(0) + lapse / is_open.sum(-1, keepdims=True)
            choice = Choice(jnp.where(is_open, jnp.log(jnp.maximum(chances, 1e-300)), -jnp.inf))
        rating = Rating.of(parameters, beliefs["prediction"], observed.ratings) if observed.ratings else None
        return Response(choice, rating), beliefs

    def report(self, shared: Shared, free: Array, trials: Trials, observed: Observed) -> Report:
        response, beliefs = self._respond(shared, free, trials, observed)
        attention = None
        if any(each.name == ATTENTION.name and each.axes == (CUE,) for each in self.learner.quantities):
            belief = beliefs[ATTENTION.name]
            attention = (belief.mean if isinstance(belief, Belief) else belief).mean(0)
        return Report(
            response=response,
            pointwise=response.log_probability(observed),
            choices=response.choice.mean(),
            rating=response.rating.mean() if response.rating else None,
            prediction=beliefs["prediction"].mean(0),
            attention=attention,
            raised={name: (flags & trials.possible.any(-1)).any() for name, flags in beliefs[RAISED].items()},
        )

    def pointwise(self, shared: Shared, free: Array, trials: Trials, observed: Observed) -> Array:
        return self._respond(shared, free, trials, observed)[0].log_probability(observed)

    def terms(self, shared: Shared, free: Array, trials: Trials, observed: Observed) -> tuple[Array, Array, Array]:
        """The log-likelihood, and the coordinates and weights from which the information follows."""
        response, _ = self._respond(shared, free, trials, observed)
        return response.log_probability(observed).sum(), *response.sensitivity(observed)

    def local(self, shared: Shared, free: Array, trials: Trials, observed: Observed) -> Local:
        """Forward mode suits a few parameters, passes through loops, and gives every trial's slope at once."""

        def to_differentiate_and_keep(at: Array) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
            value, coordinates, weights = self.terms(shared, at, trials, observed)
            return (value, coordinates), (value, weights)

        (gradient, slopes), (value, weights) = jax.jacfwd(to_differentiate_and_keep, has_aux=True)(free)
        return Local(value, gradient, _information(slopes, weights))


def _information(slopes: Array, weights: Array) -> Array:
    weights = weights[..., None]
    scaled = jnp.where(weights > 0, jnp.sqrt(weights) * slopes, 0.0).reshape(-1, slopes.shape[-1])
    return scaled.T @ scaled


_information_of_lanes = jax.jit(jax.vmap(_information))


@partial(jax.jit, static_argnums=(0, 1))
def _lanes(method: Callable, lane: Lane, shared: Shared, free: Array, *person: Any) -> Any:
    one = partial(method, lane, shared)
    return jax.vmap(one if free.ndim == 2 else jax.vmap(one, (0, None, None)))(free, *person)


def _power_of_two_above(count: int) -> int:
    """The least power of two that is `count` or more."""
    return 1 << (count - 1).bit_length()


class Likelihood:
    """A candidate's likelihood for stacked `trials` and what was `observed` on them.

    Its methods take the free parameters (lane, parameter), and `who` (lane,), the person in each lane. `pointwise`
    and `total` also take several sets for each (lane, set, parameter), which is faster, as sets share some work.
    """

    def __init__(
        self,
        candidate: Candidate,
        trials: Trials,
        observed: Observed,
        seed: int,
        draw: int = 0,
        runs: int | None = None,
    ) -> None:
        self.candidate = candidate
        self.trials = trials
        self.observed = observed
        self.everyone = np.arange(len(trials.cues))
        static = {each.name for each in candidate.learner.parameters if each.static}
        across_ranges = {
            each.name: each.from_unit(stream(seed, "checks", n).random(256)) for n, each in enumerate(candidate.free)
        }
        learner = candidate.learner
        if observed.restarts is None:  # a tuned form may count on an unbroken sequence
            learner = streaming.fastest(learner, candidate.defaults, trials, across_ranges)
        self.lane = Lane(
            learner,
            tuple((name, value) for name, value in candidate.fixed.items() if name in static),
            candidate.names,
            candidate.lapses(trials),
        )
        run_keys = keys(stream(seed, "learner", draw), runs or candidate.runs)
        fixed = {name: np.float64(value) for name, value in candidate.fixed.items() if name not in static}
        self.shared: Shared = (fixed, run_keys)
        self.width = self._widest()

    def report(self, free: Array, who: Array | None = None) -> Report:
        """The report on each lane; by default, on everyone, each with their own parameters."""
        return self._run(Lane.report, free, self.everyone if who is None else who, 1)

    def pointwise(self, free: Array, who: Array) -> Array:
        """The log-likelihood (lane, trial); −∞ once the learner has blown up."""
        return np.fmax(self._run(Lane.pointwise, free, who, 8), -np.inf)

    def of_sets(self, free: Array, person: int) -> Array:
        """One person's log-likelihood (set, trial) under very many sets of parameters."""
        sets = np.resize(free, (math.ceil(len(free) / SETS), SETS, free.shape[1]))
        return np.concatenate(self.pointwise(sets, np.full(len(sets), person)))[: len(free)]

    def total(self, free: Array, who: Array) -> Array:
        with np.errstate(over="ignore"):
            return self.pointwise(free, who).sum(-1)

    def local(self, to_free: Callable[[Array], Array], position: Array, who: Array) -> Local:
        """The log-likelihood and its slopes along `position`, which `to_free` maps to the parameters, one to one."""
        with np.errstate(all="ignore"):
            found = (self._by_autodiff if self.candidate.smooth else self._by_secants)(to_free, position, who)
            sound = np.isfinite(found.value + found.gradient.sum(1) + found.information.sum((1, 2)))
        return Local(
            np.where(sound, found.value, -np.inf),
            np.where(sound[:, None], found.gradient, 0.0),
            np.where(sound[:, None, None], found.information, 0.0),
        )

    def _by_autodiff(self, to_free: Callable[[Array], Array], position: Array, who: Array) -> Local:
        value, gradient, information = self._run(Lane.local, to_free(position), who, 8)
        stretch = (to_free(position + 1e-6) - to_free(position - 1e-6)) / 2e-6
        return Local(value, gradient * stretch, information * stretch[:, None] * stretch[:, :, None])

    @float64
    def _by_secants(self, to_free: Callable[[Array], Array], position: Array, who: Array) -> Local:
        def terms(shift: Array) -> tuple[Array, Array, Array]:
            return self._run(Lane.terms, to_free(position + shift), who, 1)

        def secant(part: int) -> Array:
            return np.stack([(above[part] - below[part]) / (2 * SECANT) for above, below in sides], -1)

        sides = [(terms(shift), terms(-shift)) for shift in SECANT * np.eye(position.shape[1])]
        value, _, weights = terms(0.0)
        return Local(value, secant(0), np.asarray(_information_of_lanes(secant(1), weights)))

    @float64
    def _run(self, method: Callable, free: Array, who: Array, lanes_each: int) -> Any:
        """A method of `Lane`, in batches. Few widths are ever used, since each must be compiled."""
        width = min(self.width, _power_of_two_above(lanes_each * len(self.everyone)))
        if lanes_each > 1 and len(who) <= 3 * NARROW and width > 4 * NARROW:  # the stragglers of a search
            width = NARROW
        if free.ndim == 3:
            width = min(len(self.everyone), max(1, 4 * self.width // free.shape[1]))

        def batch(lanes: Array) -> Any:
            people = take(self.trials, who[lanes]), self.observed.of(who[lanes])
            return _lanes(method, self.lane, self.shared, free[lanes], *people)

        return in_batches(batch, len(who), width)

    def _widest(self) -> int:
        """The most lanes that may run at once, as a power of two."""
        sizes = self.trials.sizes
        _, run_keys = self.shared
        state_bytes = len(run_keys) * streaming.state_bytes(self.lane.learner, self.candidate.defaults, sizes)
        trial_bytes = 8 * sizes.trials * (sizes.cues + 8 * len(run_keys) * sizes.outcomes)
        fitting = max(1, min(WIDTH, STATE_BYTES // (state_bytes + 1), TRIAL_BYTES // trial_bytes))
        return 1 << (fitting.bit_length() - 1)
