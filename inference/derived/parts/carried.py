"""What a Gaussian filter must carry from one trial to the next, as named variables.

That is each site that is drawn once and that a trial reads, and each part of the state that depends on a latent site.
The rest of the state, such as a count or the time of the last trial, is known, and needs no belief.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp

from cuewise.generative.trials import Array, Trials
from cuewise.inference.declared.polynomial import Polynomial
from cuewise.inference.declared.sites import Positions
from cuewise.inference.declared.steps import Stepped, Steps
from cuewise.inference.derived.parts.gaussian_belief import Space, Variables, mean_and_sd

JITTER = 1e-12  # on a variance, and as a share of it, so that a belief which is certain of something still has a root


@dataclass(frozen=True)
class Carried:
    """Sites go by their names, and the parts of the state by their places in it."""

    steps: Steps

    def start(self, once: Positions) -> tuple[Array, Variables]:
        """The log prior, and what is carried into trial 1."""
        start = self.steps.start(once)
        return start.log_density, _among(once | _parts(start.state), self.zeros)

    def step(self, variables: Variables, known: Variables, trial: Trials) -> tuple[Stepped, Variables]:
        """The trial, given what is carried and its own sites; and what is carried on."""
        stepped = self._step(self._everything | known | variables, trial)
        return stepped, _among(variables | _parts(stepped.state), self.zeros)

    def known_in(self, state: Any) -> Variables:
        return {name: part for name, part in _parts(state).items() if name not in self.zeros}

    def moments(self, vectors: Array, weights: Array) -> tuple[Array, Array]:
        """The mean and the covariance of what is carried, from its values at some points."""
        mean = mean_and_sd(vectors, weights).mean
        covariance = (weights * (vectors - mean).T) @ (vectors - mean)
        return mean, covariance + JITTER * jnp.diag(1 + covariance.diagonal())

    @cached_property
    def zeros(self) -> Variables:
        """A zero for each variable that is carried."""
        start, example = self.steps.example
        first = Polynomial(lambda once: _parts(self.steps.start(once).state), start.once).reads(start.once)
        traced = Polynomial(lambda variables: self._step(variables, self.steps.blank_trial), self._everything)
        uncertain = {name for name in first if first[name]}
        for _ in first:  # each round may find one more part that the others make uncertain
            reached = _parts(traced.reads({*start.once, *example.now, *uncertain}).state)
            uncertain |= {name for name in reached if reached[name]}
        read = {name for name in start.once if any(jax.tree.leaves(traced.reads([name])))}
        return _among(self._everything, read | uncertain)

    @cached_property
    def trial_space(self) -> Space:
        """Of what is carried, and a trial's own sites."""

        def logs_and_results(variables: Variables) -> tuple[tuple, tuple, Array]:
            stepped, after = self.step(variables, {}, self.steps.blank_trial)
            logs = stepped.log_prior, stepped.log_cues, stepped.log_likelihood
            return logs, (stepped.records, after), self._log_likelihood_ahead(stepped, after)

        now = self.steps.example[1].now
        space = Space.of(logs_and_results, self.zeros | now)
        # A skewed prior on a trial's own site would fail the checks on every trial.
        return replace(space, is_fine=space.needs_checks and not now.keys().isdisjoint(space.curved))

    @property
    def space(self) -> Space:
        """Of what is carried."""
        return self.trial_space.only(self.zeros)

    @cached_property
    def start_space(self) -> Space:
        """Of the sites that are drawn once."""

        def log_and_results(once: Positions) -> tuple[Array, Variables, Array]:
            log, carried = self.start(once)
            return log, carried, self._log_likelihood_ahead(*self.step(carried, {}, self.steps.blank_trial))

        return Space.of(log_and_results, self.steps.example[0].once)

    def _log_likelihood_ahead(self, stepped: Stepped, after: Variables) -> Array:
        """That of a trial and later ones, since a site may reach an outcome only through the state."""

        def later(carried: Variables, _: None) -> tuple[Variables, Array]:
            stepped, after = self.step(carried, {}, self.steps.blank_trial)
            return after, stepped.log_likelihood

        # `Polynomial` follows a loop until nothing more is reached, whatever its length.
        return stepped.log_likelihood + jax.lax.scan(later, after, length=1)[1].sum()

    @property
    def _everything(self) -> Variables:
        start, stepped = self.steps.example
        return start.once | _parts(start.state) | stepped.now

    def _step(self, variables: Variables, trial: Trials) -> Stepped:
        start, stepped = self.steps.example
        parts = [jnp.asarray(variables[name]) for name in _parts(start.state)]
        state = jax.tree.unflatten(jax.tree.structure(start.state), parts)
        return self.steps.step(_among(variables, start.once), state, trial, _among(variables, stepped.now))


def _parts(state: Any) -> Variables:
    return {f"state{jax.tree_util.keystr(path)} ": part for path, part in jax.tree.leaves_with_path(state)}


def _among(variables: Variables, names: Any) -> Variables:
    return {name: each for name, each in variables.items() if name in names}
