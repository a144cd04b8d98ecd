"""Collapsed Gibbs sampling (Neal, 2000, Algorithm 3): each trial in turn leaves its cluster and picks one afresh.

One trial at a time cannot part two large groups that share a cluster, so each sweep also proposes to split a
cluster or merge two. A split allocates its trials one after another: sequentially allocated merge–split (Dahl, 2003).

The chains have a capacity of a few clusters, which keeps a sweep cheap. If any draw reaches it, the posterior may have
been cut short, so the chains are run again with twice the capacity.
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
from cuewise.inference.seeding import quick_key

FIRST_CAPACITY = 16
REMEMBERED = 6  # posteriors of tests that may come again
MAX_TRIALS = 2000
MAX_CUES = 32


class State(NamedTuple):
    cluster: Array  # (trial,) it means nothing for a trial without feedback
    tallies: Tallies


def _state(by_trial: Tallies, cluster: Array, capacity: int) -> State:
    return State(cluster, Tallies(*(jax.ops.segment_sum(part, cluster, capacity) for part in by_trial)))


def start(capacity: int, problem: Problem, key: Array) -> State:
    """The trials scattered at random over a random number of clusters, so that the chains start far apart."""
    uniform = jax.random.uniform(quick_key(key), (problem.trials.sizes.trials + 1,))
    cluster = (uniform[1:] * jnp.ceil(uniform[0] * capacity / 2)).astype(int)
    return _state(Tallies.of(problem.trials), cluster, capacity)


def split_or_merge(state: State, by_trial: Tallies, index: Array, weights: Callable[..., Array], key: Array) -> State:
    """Pick two trials. If they share a cluster, propose to split it between them; if not, to merge theirs."""
    uniform = jax.random.uniform(key, (len(by_trial.size) + 3,))
    first = pick(by_trial.size, uniform[-1])
    second = pick(by_trial.size.at[first].set(0), uniform[-2])
    home = state.cluster[first]
    away = state.cluster[second]
    splitting = home == away
    places = jnp.arange(len(by_trial.size))
    involved = (by_trial.size > 0) & ((state.cluster == home) | (state.cluster == away))
    waiting = involved & (places != first) & (places != second)

    # Three clusters grow side by side: the first trial's, the second's, and their union.
    def join(growing: Tallies, trial: Tallies, destination: Array) -> Tallies:
        return growing.plus(trial, destination).plus(trial, 2)

    def allocate(place: Array, carry: tuple[Tallies, Array, Array]) -> tuple[Tallies, Array, Array]:
        growing, to_second, log_odds = carry
        trial = Tallies(*(part[place] * waiting[place] for part in by_trial))
        one, other, union = weights(growing, trial)
        destination = jnp.where(splitting, uniform[place] * (one + other) >= one, state.cluster[place] == away)
        log_factor = jnp.where(waiting[place], jnp.log((one + other) / union), 0)
        return join(growing, trial, destination), to_second.at[place].set(destination), log_odds + log_factor

    growing = join(Tallies.empty(3, by_trial.cues.shape[1], by_trial.outcomes.shape[1]), take(by_trial, first), 0)
    _, alone, together = weights(growing, take(by_trial, second))
    carry = join(growing, take(by_trial, second), 1), jnp.zeros(len(places), bool), jnp.log(alone / together)
    # The log of P(split) / (P(merged) · the chance of proposing that split).
    _, to_second, log_odds = jax.lax.fori_loop(0, index, allocate, carry)

    spare = jnp.argmin(state.tallies.size)
    leaving = (waiting & to_second) | (places == second)
    proposed = jnp.where(splitting, jnp.where(leaving, spare, state.cluster), jnp.where(involved, home, state.cluster))
    allowed = (by_trial.size.sum() > 1) & (~splitting | (state.tallies.size[spare] == 0))
    accepted = allowed & (jnp.log(uniform[-3]) < jnp.where(splitting, log_odds, -log_odds))
    return _state(by_trial, jnp.where(accepted, proposed, state.cluster), len(state.tallies.size))


def sweep(problem: Problem, state: State, key: Array) -> tuple[State, dict[str, Array]]:
    trials = problem.trials
    coupling = problem.parameters["coupling"]
    exclusive = is_exclusive(trials.sizes.outcomes, problem.parameters["outcome_coding"])
    weights = partial(Tallies.weights, coupling=coupling, exclusive=exclusive)
    by_trial = Tallies.of(trials)
    (key, jump_key) = jax.random.split(quick_key(key))
    uniform = jax.random.uniform(key, state.cluster.shape)

    def reassign(index: Array, state: State) -> State:
        trial = take(by_trial, index)
        rest = state.tallies.plus(trial, state.cluster[index], times=-1)
        cluster = pick(weights(rest, trial), uniform[index])
        return State(state.cluster.at[index].set(cluster), rest.plus(trial, cluster))

    state = split_or_merge(state, by_trial, problem.index, weights, jump_key)
    state = jax.lax.fori_loop(0, problem.index, reassign, state)
    joint, cue_probability = state.tallies.forecast(trials.cues[problem.index], coupling, exclusive)
    return state, {
        "joint": joint,
        "cue_probability": cue_probability,
        "clusters": (state.tallies.size > 0).sum(),
        "co_assignment": state.tallies.co_assignment(by_trial.cues.T @ by_trial.cues),
    }


def _rounded(values: Array) -> Array:
    """To 11 digits. Sums over clusters differ with their order in the last digit, which ranks would take for real."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2**36), exponent - 36)


def collect(records: Mapping[str, Array]) -> Posterior:
    prediction = prediction_draws(_rounded(records["joint"]), _rounded(records["cue_probability"]))
    return {"prediction": prediction} | {name: Draws(records[name]) for name in ("clusters", "co_assignment")}


@cache
def kernel(capacity: int) -> Kernel:
    return Kernel(partial(start, capacity), sweep, collect)


def sample(
    model: Model, parameters: Values, trials: Trials, at: Sequence[int], draws: int, rng: np.random.Generator
) -> Iterator[Posterior]:
    capacity = min(FIRST_CAPACITY, trials.sizes.trials)  # no trial has as many trials before it as there are in all
    for run in same_evidence(trials, at):
        by_cues: dict[bytes, Posterior] = {}  # a repeated test has the same posterior
        for index in run:
            cues = trials.cues[index].tobytes()
            while cues not in by_cues:
                (posterior,) = kernel(capacity).sample(model, parameters, trials, [index], draws, rng)
                if posterior["clusters"].values.max() < capacity:
                    by_cues[cues] = posterior
                else:
                    capacity = min(2 * capacity, trials.sizes.trials)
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
