"""Gibbs sampling for the attention network, one hidden node at a time, with the hidden states summed out.

Given the other nodes, the likelihood of a type of trial is linear in node j's activation:

    (1 − a_j) · P(y | h_j = 0) + a_j · P(y | h_j = 1, v_j)

A silenced node may have any output weights, and an active one needs good ones, so changing one weight at a time
rarely passes from one to the other. Each update therefore draws v_j together with the row W_j, chosen among the
present row and a few from the prior. It then draws W_j again, from all its values.
"""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cuewise.generative.errors import InputError
from cuewise.generative.models import attention_network as network
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.attention_network import assumptions
from cuewise.inference.attention_network.draws import network_draws
from cuewise.inference.model import Model, Posterior, Sampler
from cuewise.inference.reference.kernel import Kernel, Problem
from cuewise.inference.reference.trial_types import pick, same_evidence, trial_types

SWEEPS = 3  # to a draw; successive sweeps are too alike to be worth diagnosing one by one
FRESH_ROWS = 2
OUTPUTS_AT_ONCE = 4
MAX_CUES = 10
MAX_TERMS = 2**15  # hidden patterns times types of trial


class Evidence(NamedTuple):
    activation: Array  # (hidden, type, row) under each row of W
    signs: Array  # (type, node)
    counts: Array  # (type,)


class State(NamedTuple):
    rows: Array  # (hidden,) each node's row of `combinations(2, cues)`
    levels: Array  # (hidden, node) of v
    evidence: Evidence


def start(types: int, problem: Problem, key: Array) -> State:
    """A draw from the prior, beside the trials gathered into at most this many types."""
    trials = problem.trials
    (cues, outcomes, _) = problem.trials.sizes
    nodes = network.output_nodes(outcomes, problem.parameters["outcome_coding"])
    signs = network.node_signs(trials, nodes)
    taught = trials.feedback.any(1)
    rows = jnp.hstack([trials.cues, signs])

    def next_type(left: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
        first = jnp.argmax(left)
        same = left & (rows == rows[first]).all(1)
        return left & ~same, (first, same.sum())

    first, counts = jax.lax.scan(next_type, taught, length=types)[1]
    weights = network.hidden_weights(network.combinations(2, cues)[:, None, :])  # (row, hidden, cue)
    activation = network.activation(jnp.einsum("rji,ti->jtr", weights, trials.cues[first]))
    uniform = jax.random.uniform(key, (cues, nodes + 1))
    prior = jnp.exp(network.output_log_prior(problem.parameters["output_prior_mean"]))
    levels = (prior.cumsum()[:-1] < uniform[:, 1:, None]).sum(-1)
    return State((uniform[:, 0] * 2**cues).astype(int), levels, Evidence(activation, signs[first], 1.0 * counts))


def update(log_prior: Array, state: State, node: Array, uniform: Array) -> State:
    """Redraw one hidden node's row of W, and its weights to at most OUTPUTS_AT_ONCE output nodes."""
    (activation, signs, counts) = state.evidence
    (cues, nodes) = state.levels.shape
    others = (node + jnp.arange(1, cues)) % cues
    patterns = network.pattern_probabilities(activation[others, :, state.rows[others]].T)  # (type, h) of the others
    net_input = network.output_weights(state.levels[others], nodes).T @ network.combinations(2, cues - 1).T
    fires = jax.nn.sigmoid(net_input[:, None] + network.OUTPUT_VALUES[:, None])  # (node, level of v_j, h)
    sign = signs.T[..., None, None]
    fit = jnp.where(sign == 0, 1, jnp.where(sign > 0, fires[:, None], 1 - fires[:, None]))  # (node, type, level, h)
    off = (patterns * fit[:, :, 1].prod(0)).sum(-1)  # a node that is off acts as a weight of 0

    free = min(nodes, OUTPUTS_AT_ONCE)
    order = (np.arange(nodes) + (uniform[0] * nodes).astype(int)) % nodes if free < nodes else np.arange(nodes)
    table = patterns[:, None]  # (type, choice of v_j, h), grown by one output at a time
    for output in order[free:]:
        table = table * fit[output, :, state.levels[node, output], None]
    for output in order[:free]:
        table = (table[:, :, None] * fit[output][:, None]).reshape(len(counts), -1, patterns.shape[1])
    on = table.sum(-1)  # (type, choice of v_j)
    choices = network.combinations(3, free)

    def log_likelihood(active: Array, on: Array) -> Array:
        return (counts * jnp.log((1 - active) * off + active * on)).sum(-1)

    rows = jnp.append(state.rows[node], (uniform[3:] * 2**cues).astype(int))
    logs = log_likelihood(activation[node].T[rows, None], on.T) + log_prior[choices].sum(1)
    choice = pick(jnp.exp(logs - logs.max()).sum(0), uniform[1])
    logs = log_likelihood(activation[node].T, on[:, choice])
    row = pick(jnp.exp(logs - logs.max()), uniform[2])
    levels = state.levels.at[node, order[:free]].set(choices[choice])
    return state._replace(rows=state.rows.at[node].set(row), levels=levels)


def sweep(problem: Problem, state: State, key: Array) -> tuple[State, dict[str, Array]]:
    cues = len(state.rows)
    log_prior = network.output_log_prior(problem.parameters["output_prior_mean"])
    uniform = jax.random.uniform(key, (SWEEPS * cues, 3 + FRESH_ROWS))
    state = jax.lax.fori_loop(0, len(uniform), lambda n, state: update(log_prior, state, n % cues, uniform[n]), state)
    hidden = network.combinations(2, cues)[state.rows]
    return state, {"hidden": hidden.astype(jnp.int8), "output": state.levels.astype(jnp.int8)}


@cache
def kernel(types: int) -> Kernel:
    return Kernel(partial(start, types), sweep)


def sample(
    model: Model, parameters: Values, trials: Trials, at: Sequence[int], draws: int, rng: np.random.Generator
) -> Iterator[Posterior]:
    runs = same_evidence(trials, at)
    types = max(trial_types(trials)[1].shape[1], 1)
    chains = kernel(types).sample(model, parameters, trials, [run[0] for run in runs], draws, rng)
    for run, levels in zip(runs, chains, strict=True):
        hidden = levels["hidden"].values
        output = levels["output"].values
        yield from network_draws(hidden, output, trials.cues[run], trials.sizes.outcomes)


def check(parameters: Values, trials: Trials) -> None:
    cues = trials.sizes.cues
    types = trial_types(trials)[1].shape[1]
    if cues > MAX_CUES or 2**cues * types > MAX_TERMS:
        raise InputError(
            f"Gibbs sampling would sum over 2^{cues} hidden patterns for each of {types} type(s) of trial; it takes up "
            f"to {MAX_CUES} cues and {MAX_TERMS:,} such terms. Use fewer cues, or simulate the learner alone"
        )


NODE_GIBBS = Sampler(
    "mcmc",
    "Gibbs sampling by hidden node",
    sample,
    check,
    assumes=assumptions.attention_network,
    ignores_order=True,
)
