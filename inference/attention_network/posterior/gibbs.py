"""Collapsed, blocked Gibbs sampling for the attention network: node by node, with the hidden states summed out.

Given the other nodes, the likelihood of a type of trial is linear in node j's activation:

    (1 − a_j) · P(y | h_j = 0) + a_j · P(y | h_j = 1, v_j)

A silenced node may have any output weights, and an active one needs good ones, so changing one weight at a time
rarely passes from one to the other. Each update therefore draws v_j together with the row W_j, chosen among the
present row and a few from the prior. It then draws W_j again, from all its values.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from math import isqrt
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cuewise.generative.models import attention_network as network
from cuewise.generative.trials import Array, Trials, take
from cuewise.inference.jax_helpers import float64, jit_program
from cuewise.inference.model import CHAINS

WARMUP = 500  # sweeps
BLOCK = 250  # sweeps in one call, so that their number never changes what is compiled
FRESH_ROWS = 2
OUTPUTS_AT_ONCE = 4


class Network(NamedTuple):
    """What the chains need to know of the model and of the types of trial."""

    activation: Array  # (hidden, type, row) under each row of W
    signs: Array  # (type, node)
    taught: Array  # (type, slot) the output nodes whose feedback counts, padded with others
    log_prior: Array  # (level,) of an output weight


class State(NamedTuple):
    """All the weights. Chains have the axes (chain, sweep) before these."""

    rows: Array  # (hidden,) each node's row of `combinations(2, cues)`
    levels: Array  # (hidden, node) of v


def describe(nodes: int, output_prior_mean: float, types: Trials) -> Network:
    """The network with this many output nodes, on these types of trial."""
    activation, signs, log_prior = _tables(nodes, output_prior_mean, types)
    untaught = np.asarray(signs) == 0
    taught = np.argsort(untaught, 1, kind="stable")[:, : (~untaught).sum(1).max(initial=0)]
    return Network(activation, signs, jnp.asarray(taught), log_prior)


@partial(jax.jit, static_argnums=0)
def _tables(nodes: int, output_prior_mean: Array, types: Trials) -> tuple[Array, Array, Array]:
    weights = network.hidden_weights(network.combinations(2, types.sizes.cues)[:, None, :])  # (row, hidden, cue)
    activation = network.activation(jnp.einsum("rji,ti->jtr", weights, types.cues))
    return activation, network.node_signs(types, nodes), network.output_log_prior(output_prior_mean)


def from_prior(net: Network, shape: tuple[int, ...], rng: np.random.Generator) -> State:
    """Independent states, with these axes first."""
    cues, _, rows = net.activation.shape
    levels = rng.choice(3, (*shape, cues, net.signs.shape[1]), p=np.exp(net.log_prior))
    return State(rng.integers(rows, size=(*shape, cues), dtype=np.int16), levels.astype(np.int8))


def chains(net: Network, counts: Array, sweeps: int, rng: np.random.Generator, earlier: State | None = None) -> State:
    """Independent chains of the posterior given these counts (type,).

    They start from the prior and warm up, unless they go on from `earlier` chains of the same posterior.
    """
    if not counts.any():
        return from_prior(net, (CHAINS, sweeps), rng)
    warmup = WARMUP if earlier is None else 0
    blocks = [from_prior(net, (CHAINS, 1), rng) if earlier is None else earlier]
    with ThreadPoolExecutor(CHAINS) as pool:
        for _ in range(blocks[0].rows.shape[1], warmup + sweeps, BLOCK):
            last = [take(blocks[-1], (chain, -1)) for chain in range(CHAINS)]
            uniform = rng.random((CHAINS, BLOCK, len(net.activation), 3 + FRESH_ROWS))
            visited = pool.map(partial(_visit, net, 1.0 * counts), last, uniform)
            blocks.append(jax.tree.map(lambda *each: np.stack(each), *visited))
    return jax.tree.map(lambda *each: np.concatenate(each, 1)[:, warmup : warmup + sweeps], *blocks)


@float64
def _visit(net: Network, counts: Array, state: State, uniform: Array) -> State:
    return jax.device_get(_sweeps(net, counts, state, uniform))


@jit_program
def _sweeps(net: Network, counts: Array, state: State, uniform: Array) -> State:
    def sweep(state: State, uniform: Array) -> tuple[State, State]:
        state = jax.lax.fori_loop(0, len(uniform), lambda j, state: update(net, counts, state, j, uniform[j]), state)
        return state, state

    return jax.lax.scan(sweep, state, uniform)[1]


def update(net: Network, counts: Array, state: State, node: Array, uniform: Array) -> State:
    """Redraw one hidden node's row of W, and its weights to at most OUTPUTS_AT_ONCE output nodes."""
    cues, nodes = state.levels.shape
    free = min(nodes, OUTPUTS_AT_ONCE)
    order = (np.arange(nodes) + (uniform[0] * nodes).astype(int)) % nodes if free < nodes else np.arange(nodes)
    choices = network.combinations(3, free)
    off, on = outcome_probabilities(net, state, node, order[:free], order[free:])

    def log_likelihood(active: Array, on: Array) -> Array:
        """From a_j (type, row) and P(y | h_j = 1) (type, choice), for each (row, choice)."""
        logs = jnp.log((1 - active[..., None]) * off[:, None, None] + active[..., None] * on[:, None])
        return sum(count * each for count, each in zip(counts, logs, strict=True))

    activation = net.activation[node]
    rows = jnp.append(state.rows[node], (uniform[3:] * 2**cues).astype(int))
    logs = log_likelihood(activation[:, rows], on) + net.log_prior[choices].sum(1)
    choice = _pick(sum(jnp.exp(logs - logs.max())), uniform[1])
    logs = log_likelihood(activation, on[:, choice, None])[:, 0]
    row = _pick(jnp.exp(logs - logs.max()), uniform[2])
    levels = state.levels.at[node, order[:free]].set(choices[choice].astype(np.int8))
    return State(state.rows.at[node].set(row.astype(np.int16)), levels)


def outcome_probabilities(net: Network, state: State, node: Array, free: Array, fixed: Array) -> tuple[Array, Array]:
    """P(y | h_j = 0) (type,), and P(y | h_j = 1) (type, choice) for each choice of v_j to the `free` output nodes."""
    cues, nodes = state.levels.shape
    others = (node + jnp.arange(1, cues)) % cues
    patterns = network.pattern_probabilities(net.activation[others, :, state.rows[others]].T)  # (type, h) of the others
    net_input = network.output_weights(state.levels[others], nodes).T @ network.combinations(2, cues - 1).T
    # The sigmoid (node, level of v_j, h), with one exponential for all three levels.
    fires = 1 / (1 + jnp.exp(-net_input)[:, None] * np.exp(-network.OUTPUT_VALUES)[:, None])

    slots = net.taught.shape[1]
    if slots < len(free):  # each type teaches few nodes, so the choices that agree on those share one sum
        fit = _fit(jnp.take_along_axis(net.signs, net.taught, 1), fires[net.taught.T])
        levels = jnp.tile(state.levels[node].astype(int), (3 ** len(free), 1))
        levels = levels.at[:, free].set(network.combinations(3, len(free)))  # (choice, node)
        shared = levels[:, net.taught] @ 3 ** np.arange(slots)[::-1]  # (choice, type)
        on = jnp.take_along_axis(summed_over_patterns([patterns[:, None], *fit]), shared.T, 1)
    else:
        fit = _fit(net.signs, fires[:, None])
        kept = [fit[output, :, state.levels[node, output], None] for output in fixed]
        on = summed_over_patterns([patterns[:, None], *kept, *(fit[output] for output in free)])
    return (patterns * fit[:, :, 1].prod(0)).sum(-1), on  # a node that is off acts as a weight of 0


def _pick(weights: Array, uniform: Array) -> Array:
    """As `resampling.pick`, for 2ⁿ or 3ⁿ weights. As a table, they are summed far quicker than by `cumsum`."""
    height = max(each for each in range(1, isqrt(len(weights)) + 1) if len(weights) % each == 0)
    table = weights.reshape(height, -1)
    along_rows = (table[:, :, None] * np.tri(table.shape[1]).T).sum(1)
    earlier_rows = (along_rows[:, -1:] * np.tri(height, k=-1).T).sum(0)
    totals = earlier_rows[:, None] + along_rows
    return (totals < (1 - uniform) * totals[-1, -1]).sum()


def _fit(signs: Array, fires: Array) -> Array:
    """The probability (node, type, level, h) of what each node is taught (type, node); 1 without feedback."""
    sign = signs.T[..., None, None]
    return (sign <= 0) + sign * fires


def summed_over_patterns(factors: Sequence[Array]) -> Array:
    """Σ_h of the product of factors (type, level, h), for every choice of their levels (type, choice).

    Each half of the factors is multiplied out, and a matrix product joins the two without a table over all choices.
    """

    def outer(table: Array, factor: Array) -> Array:
        return (table[:, :, None] * factor[:, None]).reshape(len(table), -1, table.shape[-1])

    half = max(1, len(factors) - OUTPUTS_AT_ONCE // 2)
    sums = jnp.einsum("tah,tbh->tab", reduce(outer, factors[:half]), reduce(outer, factors[half:]))
    return sums.reshape(len(sums), -1)
