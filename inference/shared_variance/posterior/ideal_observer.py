"""The shared-variance posterior as a learner: on every trial, the weights' mean given all earlier feedback.

Cues that have never met are independent, and a trial changes one group of them at most. So the learner keeps the
sufficient statistics and the groups, and computes a group's mean afresh, by `fixed_grid.py`, when it has changed.
"""

from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap

from cuewise.generative.errors import InputError
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.learner import Beliefs, Learner
from cuewise.inference.quantities import WEIGHT
from cuewise.inference.regression.gaussian import Statistics
from cuewise.inference.response import RESPONSE_SCALE
from cuewise.inference.shared_variance.particle_filter import DERIVED_ATTENTION_PARTICLES
from cuewise.inference.shared_variance.posterior.cue_groups import taught_groups
from cuewise.inference.shared_variance.posterior.fixed_grid import GRID_POINTS, posterior_mean
from cuewise.inference.shared_variance.posterior.model import SHARED_VARIANCE

MAX_CUES = 4  # in a group
MAX_GRID = 2**21  # points, over all the cues of a group


class State(NamedTuple):
    statistics: Statistics  # not divided by σ²
    group: Array  # (cue,) a label that connected cues share
    mean: Array  # (outcome, cue) E[w]
    stale: Array  # (cue,) whether feedback has come since its mean was computed
    coarse: Array  # whether a grid has been too coarse


def init(parameters: Values, sizes: Sizes, key: Array) -> State:
    mean = jnp.zeros((sizes.outcomes, sizes.cues))
    return State(Statistics.empty(sizes), jnp.arange(sizes.cues), mean, jnp.zeros(sizes.cues, bool), jnp.array(False))


def step(
    parameters: Values, state: State, trial: Trials, largest: int = MAX_CUES, tests_only: bool = False
) -> tuple[State, Beliefs]:
    """`largest` is the most cues that a group can have. With `tests_only`, beliefs lag on trials with feedback."""
    wanted = trial.possible.any() & ~(tests_only & trial.feedback.any())

    def refresh_if_needed(_: int, state: State) -> State:
        needed = _in_any_row(state.stale.any() & wanted)
        return jax.lax.cond(needed, partial(_refresh, parameters, largest), lambda same: same, state)

    state = jax.lax.fori_loop(0, len(trial.cues), refresh_if_needed, state)
    beliefs = {"prediction": state.mean @ trial.cues, "weight": state.mean.T, "coarse": state.coarse}

    taught = (trial.cues != 0) & trial.feedback.any()
    joined = ((state.group[:, None] == state.group) & taught).any(1)
    group = jnp.where(joined, joined.argmax(), state.group)
    return state._replace(
        statistics=state.statistics.learn(trial, 1.0), group=group, stale=state.stale | joined
    ), beliefs


@custom_vmap
def _in_any_row(flag: Array) -> Array:
    """The flag; under `vmap`, one flag for the whole batch, since `cond` would otherwise run both its branches."""
    return flag


@_in_any_row.def_vmap
def _(size: int, batched: list[bool], flags: Array) -> tuple[Array, bool]:
    return _in_any_row(flags.any()), False


def _refresh(parameters: Values, largest: int, state: State) -> State:
    """Compute the first group that is stale. A small group is filled up with cues that have no data."""
    members = (state.group == state.group[state.stale.argmax()]) & state.stale
    places = jnp.argsort(~members, stable=True)[:largest]
    pick = 1.0 * (places[:, None] == jnp.arange(len(members))) * members  # (place, cue)
    xy = state.statistics.xy @ pick.T
    xx = pick @ state.statistics.xx @ pick.T
    group_mean, coarse = posterior_mean(parameters, xy, xx)
    mean = jnp.where(members.sum() <= largest, group_mean @ pick, jnp.nan)
    coarse = state.coarse | (coarse & members.any())
    return state._replace(mean=jnp.where(members, mean, state.mean), stale=state.stale & ~members, coarse=coarse)


def _largest_group(trials: Trials) -> int:
    return max(map(len, taught_groups(trials)))


def check(parameters: Values, trials: Trials) -> None:
    SHARED_VARIANCE.check(parameters, trials)
    if (largest := _largest_group(trials)) > MAX_CUES:
        raise InputError(
            f"the shared-variance posterior is affordable as a learner for up to {MAX_CUES} connected cues, and these "
            f"trials have {largest}. Use {DERIVED_ATTENTION_PARTICLES.name}, a particle filter that approaches it"
        )
    dimensions = min(MAX_CUES, trials.sizes.cues)
    if parameters["grid_points"] ** dimensions > MAX_GRID:
        raise InputError(f"with these cues, grid_points can be {int(MAX_GRID ** (1 / dimensions))} at most")


def _fast_path(parameters: Values, trials: Trials) -> Learner | None:
    """Where every group is small, the grid needs fewer dimensions."""
    largest = _largest_group(trials)
    return _for_groups_of(largest) if largest < min(MAX_CUES, trials.sizes.cues) else None


@cache  # the same object each time, so that it compiles once
def _for_groups_of(largest: int) -> Learner:
    return replace(IDEAL_OBSERVER, step=partial(step, largest=largest))


IDEAL_OBSERVER = Learner(
    name="posterior:shared-variance",
    summary="The shared-variance posterior, by quadrature",
    model=SHARED_VARIANCE,
    parameters=(*SHARED_VARIANCE.parameters, RESPONSE_SCALE, GRID_POINTS),
    init=init,
    step=step,
    quantities=(WEIGHT,),
    check=check,
    cautions={"coarse": "the grid is too coarse for these parameters and outcomes; raise grid_points"},
    tuned=_fast_path,
)
