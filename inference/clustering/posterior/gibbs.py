"""Collapsed Gibbs sampling for the clustering model: each trial in turn leaves its cluster and picks one afresh.

One trial at a time cannot part two large groups that share a cluster, so each sweep also proposes to split a
cluster or merge two, allocating the trials of a split one after another.

The chains have room for a few clusters only, which keeps a sweep cheap. If any draw fills that room, the
posterior may have been cut short, so the chains are run again with twice as much.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cuewise.generative.errors import InputError
from cuewise.generative.models.clustering import Tallies, is_exclusive
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials, take
from cuewise.inference.clustering.posterior import assumptions
from cuewise.inference.clustering.posterior.draws import prediction_draws
from cuewise.inference.model import Draws, Model, Posterior, Sampler
from cuewise.inference.reference.kernel import Kernel, Problem
from cuewise.inference.reference.trial_types import same_evidence
from cuewise.inference.resampling import pick

FIRST_ROOM = 16
REMEMBERED = 6  # posteriors of tests that may come again
MAX_TRIALS = 2000
MAX_CUES = 32


class State(NamedTuple):
    cluster: Array  # (trial,) it means nothing for a trial without feedback
    tallies: Tallies


def _state(each: Tallies, cluster: Array, room: int) -> State:
    return State(cluster, Tallies(*(jax.ops.segment_sum(part, cluster, room) for part in each)))


def start(room: int, problem: Problem, key: Array) -> State:
    """The trials scattered at random over a random number of clusters, so that the chains start far apart."""
    uniform = jax.random.uniform(key, (problem.trials.sizes.trials + 1,))
    cluster = (uniform[1:] * jnp.ceil(uniform[0] * room / 2)).astype(int)
    return _state(Tallies.of(problem.trials), cluster, room)


def split_or_merge(state: State, each: Tallies, index: Array, weights: Callable[..., Array], key: Array) -> State:
    """Pick two trials. If they share a cluster, propose to split it between them; if not, to merge theirs."""
    uniform = jax.random.uniform(key, (len(each.size) + 3,))
    first = pick(each.size, uniform[-1])
    second = pick(each.size.at[first].set(0), uniform[-2])
    home = state.cluster[first]
    away = state.cluster[second]
    splitting = home == away
    places = jnp.arange(len(each.size))
    involved = (each.size > 0) & ((state.cluster == home) | (state.cluster == away))
    waiting = involved & (places != first) & (places != second)

    # Three clusters grow side by side: the first trial's, the second's, and their union.
    def join(growing: Tallies, trial: Tallies, side: Array) -> Tallies:
        return growing.plus(trial, side).plus(trial, 2)

    def allocate(place: Array, carry: tuple[Tallies, Array, Array]) -> tuple[Tallies, Array, Array]:
        growing, sides, log_odds = carry
        trial = Tallies(*(part[place] * waiting[place] for part in each))
        one, other, union = weights(growing, trial)
        side = jnp.where(splitting, uniform[place] * (one + other) >= one, state.cluster[place] == away)
        gain = jnp.where(waiting[place], jnp.log((one + other) / union), 0)
        return join(growing, trial, side), sides.at[place].set(side), log_odds + gain

    growing = join(Tallies.empty(3, each.cues.shape[1], each.outcomes.shape[1]), take(each, first), 0)
    _, alone, together = weights(growing, take(each, second))
    carry = join(growing, take(each, second), 1), jnp.zeros(len(places), bool), jnp.log(alone / together)
    # The log of P(split) / (P(merged) · the chance of proposing that split).
    _, sides, log_odds = jax.lax.fori_loop(0, index, allocate, carry)

    spare = jnp.argmin(state.tallies.size)
    leaving = (waiting & sides) | (places == second)
    proposed = jnp.where(splitting, jnp.where(leaving, spare, state.cluster), jnp.where(involved, home, state.cluster))
    allowed = (each.size.sum() > 1) & (~splitting | (state.tallies.size[spare] == 0))
    accepted = allowed & (jnp.log(uniform[-3]) < jnp.where(splitting, log_odds, -log_odds))
    return _state(each, jnp.where(accepted, proposed, state.cluster), len(state.tallies.size))


def sweep(problem: Problem, state: State, key: Array) -> tuple[State, dict[str, Array]]:
    trials = problem.trials
    coupling = problem.parameters["coupling"]
    exclusive = is_exclusive(trials.sizes.outcomes, problem.parameters["outcome_coding"])
    weights = partial(Tallies.weights, coupling=coupling, exclusive=exclusive)
    each = Tallies.of(trials)
    (key, jump_key) = jax.random.split(key)
    uniform = jax.random.uniform(key, state.cluster.shape)

    def reassign(index: Array, state: State) -> State:
        trial = take(each, index)
        rest = state.tallies.plus(trial, state.cluster[index], times=-1)
        cluster = pick(weights(rest, trial), uniform[index])
        return State(state.cluster.at[index].set(cluster), rest.plus(trial, cluster))

    state = split_or_merge(state, each, problem.index, weights, jump_key)
    state = jax.lax.fori_loop(0, problem.index, reassign, state)
    joint, cue_probability = state.tallies.forecast(trials.cues[problem.index], coupling, exclusive)
    return state, {
        "joint": joint,
        "cue_probability": cue_probability,
        "clusters": (state.tallies.size > 0).sum(),
        "co_assignment": state.tallies.co_assignment(each.cues.T @ each.cues),
    }


def _rounded(values: Array) -> Array:
    """To 11 digits. Sums over clusters differ with their order in the last digit, which ranks would take for real."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2**36), exponent - 36)


def collect(records: Mapping[str, Array]) -> Posterior:
    prediction = prediction_draws(_rounded(records["joint"]), _rounded(records["cue_probability"]))
    return {"prediction": prediction} | {name: Draws(records[name]) for name in ("clusters", "co_assignment")}


@cache
def kernel(room: int) -> Kernel:
    return Kernel(partial(start, room), sweep, collect)


def sample(
    model: Model, parameters: Values, trials: Trials, at: Sequence[int], draws: int, rng: np.random.Generator
) -> Iterator[Posterior]:
    room = min(FIRST_ROOM, trials.sizes.trials)  # no trial has as many trials before it as there are in all
    for run in same_evidence(trials, at):
        by_cues: dict[bytes, Posterior] = {}  # a repeated test has the same posterior
        for index in run:
            cues = trials.cues[index].tobytes()
            while cues not in by_cues:
                (posterior,) = kernel(room).sample(model, parameters, trials, [index], draws, rng)
                if posterior["clusters"].values.max() < room:
                    by_cues[cues] = posterior
                else:
                    room = min(2 * room, trials.sizes.trials)
            yield by_cues[cues]
            if len(by_cues) > REMEMBERED:
                del by_cues[cues]


def check(parameters: Values, trials: Trials) -> None:
    if trials.sizes.trials > MAX_TRIALS or trials.sizes.cues > MAX_CUES:
        raise InputError(
            f"Gibbs sampling over partitions takes up to {MAX_TRIALS:,} trials and {MAX_CUES} cues, and this design "
            f"has {trials.sizes.trials:,} and {trials.sizes.cues}. Simulate rational-particles instead"
        )


PARTITION_GIBBS = Sampler(
    "mcmc",
    "collapsed Gibbs sampling over partitions",
    sample,
    check,
    assumes=assumptions.clustering,
    ignores_order=True,
)
