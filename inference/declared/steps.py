"""Any model, read one trial at a time: the sites that are drawn `once`, and those that are drawn `now`, on a trial.

A model that `stepwise` made says which are which. Any other declaration is run on a sequence of one trial, and its
sites that grow with the sequence are the trial's. That is right only if its trials are independent given the other
sites, which `independence.py` checks.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from math import prod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cuewise.generative.parameters import Values
from cuewise.generative.stepwise import Beginning, Task, beginning_of, begun
from cuewise.generative.trials import Array, Trials, take
from cuewise.inference.declared.polynomial import Polynomial
from cuewise.inference.declared.sites import (
    Positions,
    Sites,
    bounds_of,
    is_discrete,
    latent,
    log_likelihoods,
    log_priors,
    observations,
    positions_of,
    run_at,
    total,
    values_of,
)
from cuewise.inference.jax_helpers import ANY_KEY, untraced
from cuewise.inference.model import Model, at_trial
from cuewise.inference.quantities import PREDICTION
from cuewise.inference.rewriting import rewritten

MAX_OPTIONS = 2048  # ways to set a trial's discrete sites, up to which they are all tried


class Start(NamedTuple):
    """What precedes trial 1."""

    once: Positions
    log_prior: Array  # of `once`
    log_factor: Array  # what any factors add to that
    state: Any

    @property
    def log_density(self) -> Array:
        return self.log_prior + self.log_factor


class Stepped(NamedTuple):
    """One trial, at one value of everything that is latent."""

    now: Positions
    log_priors: dict[str, Array]  # of each site in `now`
    log_cues: Array  # of the trial's cues, if the model generates them; they are evidence for its prediction
    log_likelihood: Array  # of all that the trial teaches, its cues included; 0 without feedback
    records: dict[str, Array]  # the prediction and the quantities
    state: Any

    @property
    def log_prior(self) -> Array:
        return total(self.log_priors)


@dataclass(frozen=True)
class Steps:
    """A model at some parameters. In `start` and `step`, a site that is given no position is drawn from its prior."""

    model: Model
    parameters: Values
    task: Task

    def start(self, once: Positions, key: Array = ANY_KEY) -> Start:
        state, sites = self._start(once, key)
        return Start(positions_of(sites) | once, total(log_priors(sites, once)), total(log_likelihoods(sites)), state)

    def step(self, once: Positions, state: Any, trial: Trials, now: Positions, key: Array = ANY_KEY) -> Stepped:
        state_after, sites, records = self._step(once, state, trial, now, key)
        now = positions_of(sites) | now
        log_likelihood = jnp.where(trial.feedback.any(), total(log_likelihoods(sites)), 0)
        log_cues = jnp.zeros(())
        if self.cue_sites:  # a declaration masks the cues with the outcome, but a learner sees them first
            logs = log_likelihoods(self._step(once, state, trial._replace(feedback=trial.possible), now, key)[1])
            log_cues = total({name: logs[name] for name in self.cue_sites})
        return Stepped(now, log_priors(sites, now), log_cues, log_likelihood, records, state_after)

    def alone(self, once: Positions, trial: Trials) -> Stepped:
        """A trial of a model that has no state, and whose trials have no sites of their own."""
        return self.step(once, self.example[0].state, trial, {})

    def whole(self, trials: Trials, positions: Positions, key: Array = ANY_KEY) -> Sites:
        """The sites of the declaration, when it is run on all these trials at once."""
        declaration = partial(rewritten(self.model.declaration), trials, **self.model.own(self.parameters))
        return run_at(declaration, positions, key)[1]

    @cached_property
    def example(self) -> tuple[Start, Stepped]:
        """A start and a step with zeros in every array, which shows their sites and shapes."""

        def first() -> tuple[Start, Stepped]:
            start = self.start({})
            return start, self.step(start.once, start.state, self.blank_trial, {})

        return zeros_from(first)

    @property
    def blank_trial(self) -> Trials:
        return take(blank(self.task, 1), 0)

    @cached_property
    def reads_time(self) -> bool:
        start, stepped = self.example
        on_trial = Polynomial(
            lambda arrays: self.step(start.once, start.state, Trials(**arrays), stepped.now), self.blank_trial._asdict()
        )
        return any(jax.tree.leaves(on_trial.reads(["time"])))

    @cached_property
    def options(self) -> Positions:
        """Every way (option, ...) to set the trial's discrete sites; empty if it has none, or they cannot be listed."""

        def listings() -> dict[str, tuple[range, tuple[int, ...]] | None]:
            start = self.start({})
            sites = self._step(start.once, start.state, self.blank_trial, {}, ANY_KEY)[1]
            return {name: _listed(site) for name, site in latent(sites).items()}

        listed = {name: each for name, each in untraced(listings).items() if each}
        counts = [len(values) for values, shape in listed.values() for _ in range(prod(shape))]
        if not listed or prod(counts) > MAX_OPTIONS:
            return {}
        digits = np.array(np.unravel_index(np.arange(prod(counts)), counts)).T
        ends = np.cumsum([prod(shape) for _, shape in listed.values()])
        return {
            name: values.start + part.reshape(-1, *shape)
            for (name, (values, shape)), part in zip(listed.items(), np.split(digits, ends[:-1], 1), strict=True)
        }

    def for_each_option(self, function: Callable[[Positions], Any]) -> Any:
        """`function(now)` for each of the `options`, stacked; or for nothing given, if there are none."""
        return jax.vmap(function, axis_size=None if self.options else 1)(jax.tree.map(jnp.asarray, self.options))

    @cached_property
    def cue_sites(self) -> dict[str, bool]:
        """The sites that observe a trial's cues, and whether each is drawn given that trial's outcomes."""
        cues, outcomes = self._observed.reads(["cues"]), self._observed.reads(["outcomes"])
        return {name: outcomes[name][1] for name in cues if cues[name][0] and not outcomes[name][0]}

    @cached_property
    def unmasked(self) -> list[str]:
        """The other observations and factors that would count on a trial without feedback, which `step` leaves out."""
        read = self._observed.reads(["feedback"])
        return [name for name in read if not read[name][1] and name not in self.cue_sites]

    @cached_property
    def _observed(self) -> Polynomial:
        """From a trial's arrays to the value and the log density of each observed site but the outcome."""
        start = zeros_from(lambda: self.start({}))

        def observed(arrays: dict[str, Array]) -> dict[str, tuple[Array, Array]]:
            return observations(self._step(start.once, start.state, Trials(**arrays), {}, ANY_KEY)[1])

        return Polynomial(observed, self.blank_trial._asdict())

    @cached_property
    def has_discrete_outcomes(self) -> bool:
        """It is asked of the whole sequence, since not every declaration can run on one trial."""
        trials = blank(self.task, self.task.sizes.trials)
        return untraced(lambda: is_discrete(self.whole(trials, {})["outcome"]))

    def _start(self, once: Positions, key: Array) -> tuple[Any, Sites]:
        if begin := beginning_of(self.model.declaration):
            (state, _), sites = self._begin(begin, once, key)
            return jax.tree.map(jnp.asarray, state), sites
        sites = self.whole(blank(self.task, 1), once, key)
        return (), {name: site for name, site in sites.items() if name in self._drawn_once}

    def _step(self, once: Positions, state: Any, trial: Trials, now: Positions, key: Array) -> tuple[Any, Sites, dict]:
        state, trial = jax.tree.map(jnp.asarray, (state, trial))
        if begin := beginning_of(self.model.declaration):
            (_, step), before = self._begin(begin, once, ANY_KEY)
            state, sites = run_at(partial(rewritten(step), state, trial), now, key)
            values = values_of(before | sites)
            records = {each.name: values[each.name] for each in (PREDICTION, *self.model.quantities)}
        else:
            every = self.whole(take(trial, np.newaxis), once | now, key)
            sites = {name: site for name, site in every.items() if name not in self._drawn_once}
            records = at_trial(self.model, values_of(every), 0)
        return state, sites, {name: jnp.asarray(each, float) for name, each in records.items()}

    def _begin(self, begin: Beginning, once: Positions, key: Array) -> tuple[tuple[Any, Callable], Sites]:
        return run_at(rewritten(partial(begun, begin, self.task, **self.model.own(self.parameters))), once, key)

    @cached_property
    def _drawn_once(self) -> set[str]:
        """The latent sites that do not grow with the sequence, and the factors that do not read it."""

        def sites(arrays: dict[str, Array]) -> tuple[Positions, dict[str, Array]]:
            every = self.whole(Trials(**arrays), {})
            return positions_of(every), log_likelihoods(every)

        one, two = (Polynomial(sites, blank(self.task, length)._asdict()) for length in (1, 2))
        fixed = {name for name, each in one.shapes[0].items() if each.shape == two.shapes[0].get(name, each).shape}
        _, read = one.reads(["cues", "outcomes", "possible", "feedback", "time"])
        return fixed | {name for name in read if not read[name]}


def blank(task: Task, length: int) -> Trials:
    """Trials on which nothing is shown or taught."""
    cues, outcomes, _ = task.sizes
    never = np.zeros((length, outcomes), bool)
    return Trials(np.zeros((length, cues)), 0.0 * never, never, never, None, jnp.tile(task.name_codes, (length, 1)))


def each_outcome_alone(trials: Trials) -> Trials:
    """The same trials with each outcome alone, along a new first axis."""
    alone = [trials.with_columns(np.s_[:], np.array([outcome])) for outcome in range(trials.possible.shape[-1])]
    return jax.tree.map(lambda *each: jnp.stack(each), *alone)


def discrete(positions: Positions) -> list[str]:
    """The names of the discrete sites."""
    return [name for name, each in positions.items() if not jnp.issubdtype(each.dtype, jnp.floating)]


def zeros_from[T](function: Callable[[], T]) -> T:
    """What a function returns, with zeros in every array, so that nothing need be computed."""
    return jax.tree.map(lambda each: np.zeros(each.shape, each.dtype), jax.eval_shape(function))


def _listed(site: dict) -> tuple[range, tuple[int, ...]] | None:
    """The values that each element of a site can take, and its shape; None unless they are bounded and fixed."""
    bounds = bounds_of(site) if is_discrete(site) else ()
    if bounds and all(isinstance(each, int | np.integer) for each in bounds):
        return range(bounds[0], bounds[1] + 1), jnp.shape(site["value"])
    return None
