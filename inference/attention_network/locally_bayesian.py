"""Locally Bayesian learning (Kruschke, 2006): each layer of the attention network does Bayes on its own.

On every trial:

1. attention is h̄ = E[a(x)], and the prediction is E[sigmoid(v·h̄)];
2. the upper layer updates p(v), taking h̄ as its input;
3. the target is the pattern h ∈ {0, 1}^N under which the updated p(v) best predicts the outcome;
4. the lower layer updates p(W), taking that target as its outcome.

The target depends on what has been learned so far, so the order of trials matters, as it does to people.
Each layer's likelihood is a product over its nodes, so the beliefs factorise exactly: a hidden node has 2^N
hypotheses and an output node 3^N. They are kept as logarithms, so that none is ever lost to underflow.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from cuewise.generative.errors import InputError
from cuewise.generative.models import attention_network as network
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.attention_network.posterior import ATTENTION_NETWORK, HIDDEN
from cuewise.inference.learner import Belief, Beliefs, Learner
from cuewise.inference.quantities import Quantity

TARGET = Quantity("previous_target", (HIDDEN,), "Internal target", "probability", view="record")
TIE = 1e-12
MAX_HYPOTHESES = 4 * 3**12  # over all output nodes


class State(NamedTuple):
    hidden: Array  # (hidden, 2^N) log p(W_j)
    output: Array  # (node, 3^N) log p(v)
    target: Array  # (hidden,) of the previous trial; NaN if it had no feedback


def init(parameters: Values, sizes: Sizes, key: Array) -> State:
    nodes = network.output_nodes(sizes.outcomes, parameters["outcome_coding"])
    prior = network.output_log_prior(parameters["output_prior_mean"])[network.combinations(3, sizes.cues)].sum(1)
    return State(jnp.zeros((sizes.cues, 2**sizes.cues)), jnp.tile(prior, (nodes, 1)), jnp.full(sizes.cues, jnp.nan))


def step(parameters: Values, state: State, trial: Trials) -> tuple[State, Beliefs]:
    cues, nodes, outcomes = len(trial.cues), len(state.output), len(trial.outcomes)
    levels = network.combinations(2, cues)[:, None, :]
    hidden_weight = network.hidden_weights(levels).swapaxes(0, 1)  # (hidden, hypothesis, cue)
    output_weight = network.output_weights(network.combinations(3, cues), cues)  # (hypothesis, hidden)
    hidden, output = jax.nn.softmax(state.hidden), jax.nn.softmax(state.output)

    activation = network.activation(hidden_weight @ trial.cues)
    attention = (hidden * activation).sum(1)
    net_input = output_weight @ attention

    signs = network.node_signs(trial, nodes)[:, None]
    new_output = state.output + jnp.log(network.node_likelihood(signs, net_input))
    target = best_target(jax.nn.softmax(new_output), signs, cues)
    new_hidden = state.hidden + jnp.log(jnp.where(target[:, None] == 1, activation, 1 - activation))

    # Reversing the hypotheses negates every weight, which is how a shared node looks to the second outcome.
    by_outcome = output if nodes == outcomes else jnp.concatenate([output, output[:, ::-1]])
    beliefs = {
        "prediction": by_outcome @ jax.nn.sigmoid(net_input),
        "attention": Belief(attention, jnp.sqrt((hidden * (activation - attention[:, None]) ** 2).sum(1))),
        "hidden_weight": jnp.einsum("jw,jwix->jix", hidden, hidden_weight[..., None] == network.HIDDEN_VALUES),
        "output_weight": jnp.einsum("kv,vjx->jkx", by_outcome, output_weight[..., None] == network.OUTPUT_VALUES),
        "previous_target": state.target,
    }
    taught = trial.feedback.any()
    return State(jnp.where(taught, new_hidden, state.hidden), new_output, jnp.where(taught, target, jnp.nan)), beliefs


def best_target(output: Array, signs: Array, cues: int) -> Array:
    """The pattern that makes the feedback most probable; of tied ones, the first in counting order."""
    net_input = network.OUTPUT_VALUES[-1] * jnp.arange(-cues, cues + 1.0)
    fit = (net_input_beliefs(output, cues) * network.node_likelihood(signs, net_input)[:, None]).sum(-1).prod(0)
    return network.combinations(2, cues)[jnp.argmax(fit >= fit.max() * (1 - TIE))]


def net_input_beliefs(output: Array, cues: int) -> Array:
    """The distribution (node, pattern, 2N + 1) of v·h for every pattern h, from p(v) (node, 3^N).

    Taking one hidden node at a time costs a small multiple of 3^N; pairing every h with every v would cost 6^N.
    """
    table = output[:, None, :, None]  # (node, pattern so far, weights still to come, sum so far)
    for done in range(cues):
        low, zero, high = jnp.split(table, 3, axis=2)
        off = _shifted(low + zero + high, 0)
        on = _shifted(low, -1) + _shifted(zero, 0) + _shifted(high, 1)
        table = jnp.stack([off, on], 2).reshape(len(output), 2 ** (done + 1), *off.shape[2:])
    return table[:, :, 0]


def _shifted(table: Array, by: int) -> Array:
    return jnp.pad(table, [(0, 0)] * 3 + [(1 + by, 1 - by)])


def check(parameters: Values, trials: Trials) -> None:
    ATTENTION_NETWORK.check(parameters, trials)
    cues, nodes = trials.sizes.cues, network.output_nodes(trials.sizes.outcomes, parameters["outcome_coding"])
    if nodes * 3**cues > MAX_HYPOTHESES:
        raise InputError(
            f"locally-bayesian would need 3^{cues} hypotheses for each of {nodes} output node(s) on these {cues} "
            f"cues, and the limit is {MAX_HYPOTHESES:,} in all. Use fewer cues, or rational or a regression learner"
        )


LOCALLY_BAYESIAN = Learner(
    name="locally-bayesian",
    summary="Bayes in each layer of the attention network, linked by internal targets (Kruschke, 2006)",
    model=ATTENTION_NETWORK,
    parameters=ATTENTION_NETWORK.parameters,
    init=init,
    step=step,
    quantities=(*ATTENTION_NETWORK.quantities, TARGET),
    response="matching",
    check=check,
    differentiable=False,  # the predictions jump wherever a parameter changes a target
)
