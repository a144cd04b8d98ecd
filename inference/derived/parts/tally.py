"""How often each kind of trial has come. Where trials are independent, that is all there is to remember.

A design has few kinds, so a trial then costs about the same however many came before it.
"""

from math import ceil
from typing import NamedTuple

import jax
import jax.numpy as jnp

from cuewise.generative.trials import Array, Trials
from cuewise.inference.declared.sites import Positions
from cuewise.inference.declared.steps import Steps, blank
from cuewise.inference.jax_helpers import only_if

ROW = 4  # kinds, which are evaluated together or not at all


class Tally(NamedTuple):
    kinds: Trials  # in the order in which they first came, with room for every trial to be new
    counts: Array  # (kind,)

    @classmethod
    def empty(cls, steps: Steps) -> "Tally":
        room = ROW * ceil(steps.task.sizes.trials / ROW)
        return cls(jax.tree.map(jnp.asarray, blank(steps.task, room)), jnp.zeros(room, int))

    def plus(self, steps: Steps, trial: Trials) -> "Tally":
        """With this trial, if it has feedback."""
        is_same = jnp.concatenate(
            [old == new for old, new in zip(self.kinds.events, trial.events, strict=True)], 1
        ).all(1)
        if steps.reads_time:
            is_same &= self.kinds.time == trial.time
        place = (is_same | (self.counts == 0)).argmax()
        kinds = jax.tree.map(lambda old, new: old.at[place].set(jnp.asarray(new, old.dtype)), self.kinds, trial)
        return Tally(kinds, self.counts.at[place].add(trial.feedback.any()))

    def log_likelihood(self, steps: Steps, once: Positions) -> Array:
        @jax.checkpoint  # or a gradient would store something for the empty rows too
        def of_row(row: Tally) -> Array:
            return row.counts @ jax.vmap(lambda kind: steps.alone(once, kind).log_likelihood)(row.kinds)

        rows = jax.tree.map(lambda each: each.reshape(-1, ROW, *each.shape[1:]), self)
        return jax.lax.map(lambda row: only_if(row.counts.any(), lambda _: of_row(row), 0.0), rows).sum()
