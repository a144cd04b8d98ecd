"""Remembering trials, so that what is drawn once can be judged again in the light of them all."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from cuewise.generative.trials import Array, Trials
from cuewise.inference.declared.sites import Positions
from cuewise.inference.declared.steps import Steps, blank


class Memory(NamedTuple):
    trials: Trials  # with a place for each that will come; those that have not yet are blank
    count: Array

    @classmethod
    def empty(cls, steps: Steps) -> "Memory":
        return cls(jax.tree.map(jnp.asarray, blank(steps.task, steps.task.sizes.trials)), jnp.array(0))

    def plus(self, trial: Trials) -> "Memory":
        trials = self.write(self.trials, trial)
        ahead = jnp.arange(trials.sizes.trials) - self.count  # time goes on, through the trials that are to come
        return Memory(trials._replace(time=jnp.where(ahead > 0, trial.time + ahead, trials.time)), self.count + 1)

    def write[T](self, rows: T, row: T) -> T:
        """Arrays (trial, ...), with this trial's `row` put in its place."""
        return jax.tree.map(lambda rows, row: rows.at[self.count].set(jnp.asarray(row, rows.dtype)), rows, row)

    def replay(self, steps: Steps, once: Positions, history: Positions) -> tuple[Array, Any]:
        """The log density of `once` with all that is remembered, and the state that they lead to.

        `history` has the positions (trial, ...) that each trial's own sites had.
        """
        start = steps.start(once)

        def again(state: Any, remembered: tuple[Trials, Positions, Array]) -> tuple[Any, Array]:
            trial, now, has_come = remembered
            stepped = steps.step(once, state, trial, now)
            log = jnp.where(has_come, stepped.log_prior + stepped.log_likelihood, 0)
            return jax.tree.map(lambda new, old: jnp.where(has_come, new, old), stepped.state, state), log

        remembered = (self.trials, history, jnp.arange(self.trials.sizes.trials) < self.count)
        if jax.tree.leaves(start.state):
            state, logs = jax.lax.scan(again, start.state, remembered)
        else:  # no trial waits for another
            state, logs = jax.vmap(again, (None, 0))(start.state, remembered)
        return start.log_density + logs.sum(), state


def no_history(steps: Steps) -> Positions:
    """Room (trial, ...) for the positions of each trial's own sites."""
    length = steps.task.sizes.trials
    return {name: jnp.zeros((length, *each.shape), each.dtype) for name, each in steps.example[1].now.items()}
