"""The layered attention network of Kruschke (2006).

Each cue has a hidden node, its attended copy. A cue excites its own node and may inhibit the others:

    W_jj ∈ {4, 6},  other W_ji ∈ {−4, 0}      uniform prior
    h_j ~ Bernoulli(a_j),  a_j = sigmoid(Σ_i W_ji x_i)⁶
    v_j ∈ {−5, 0, 5}                           prior ∝ Normal(v_j; output_prior_mean, sd 5)
    y   ~ Bernoulli(sigmoid(v·h))

Two outcomes share one output node, which is on for the first. Giving each of several outcomes a node of its own
is our extension. A weight is drawn as a *level*, its place in the list of its values.

>>> from numpyro.infer import Predictive
>>> asked = np.ones((4, 2), bool)
>>> trials = Trials(cues=np.ones((4, 3)), outcomes=None, possible=asked, feedback=asked)
>>> Predictive(attention_network, num_samples=5)(jax.random.key(0), trials)["outcome"].shape
(5, 4, 2)
"""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro.distributions import Bernoulli, Categorical

from cuewise.generative.models.outcome_coding import OUTCOME_CODING, observe
from cuewise.generative.parameters import Parameter
from cuewise.generative.trials import Array, Trials

OUTPUT_PRIOR_MEAN = Parameter(
    "output_prior_mean", 0.0, "the centre of the prior on an output weight", "[-20, 20]", (-5, 5), scale="linear"
)
HIDDEN_VALUES = np.array([-4, 0, 4, 6])  # two for another cue's weight, then two for a node's own
OUTPUT_VALUES = np.array([-5, 0, 5])
OUTPUT_PRIOR_SD = 5
SHARPNESS = 6


def attention_network(
    trials: Trials,
    output_prior_mean: Array = OUTPUT_PRIOR_MEAN.default,
    outcome_coding: str = str(OUTCOME_CODING.default),
) -> None:
    cues, outcomes, length = trials.sizes
    nodes = output_nodes(outcomes, outcome_coding)
    with numpyro.plate("hidden nodes", cues):
        hidden_level = numpyro.sample("hidden_level", Bernoulli(0.5).expand([cues]).to_event())
        prior = Categorical(logits=output_log_prior(output_prior_mean))
        output_level = numpyro.sample("output_level", prior.expand([nodes]).to_event())
    hidden_weight = hidden_weights(hidden_level)
    output_weight = output_weights(output_level, outcomes)

    with numpyro.plate("trials", length):
        attention = numpyro.deterministic("attention", activation(trials.cues @ hidden_weight.T))
        hidden = numpyro.sample("hidden", Bernoulli(attention).to_event(1))
        observe(trials, jax.nn.sigmoid(hidden @ output_weight), exclusive=nodes < outcomes)
        numpyro.deterministic("prediction", predict(attention, output_weight))
    numpyro.deterministic("hidden_weight", 1.0 * (hidden_weight[..., None] == HIDDEN_VALUES))
    numpyro.deterministic("output_weight", 1.0 * (output_weight[..., None] == OUTPUT_VALUES))


def output_nodes(outcomes: int, outcome_coding: str) -> int:
    """How many output nodes serve this many outcomes. Under joint coding, two share one."""
    return 1 if outcomes == 2 and outcome_coding == "joint" else outcomes


def output_log_prior(mean: Array) -> Array:
    """The log probability of each of OUTPUT_VALUES."""
    return jax.nn.log_softmax(-(((OUTPUT_VALUES - mean) / OUTPUT_PRIOR_SD) ** 2) / 2)


def hidden_weights(level: Array) -> Array:
    """W (..., hidden, cue), from levels that are 0 for the lower value and 1 for the higher."""
    is_own = np.eye(level.shape[-1], dtype=int)
    return jnp.asarray(HIDDEN_VALUES, float)[2 * is_own + level]


def output_weights(level: Array, outcomes: int) -> Array:
    """v (..., hidden, outcome), from levels (..., hidden, node). A node shared by two outcomes gives v and −v."""
    weight = jnp.asarray(OUTPUT_VALUES, float)[level]
    return weight if level.shape[-1] == outcomes else jnp.concatenate([weight, -weight], -1)


def activation(net_input: Array) -> Array:
    return jax.nn.sigmoid(net_input) ** SHARPNESS


def combinations(levels: int, places: int) -> Array:
    """Every way (levels^places, places) to fill the places, in counting order with the last place fastest."""
    return jnp.arange(levels**places)[:, None] // levels ** np.arange(places)[::-1] % levels


def pattern_probabilities(attention: Array) -> Array:
    """P(h) (..., pattern) for each pattern of `combinations(2, hidden)`, from activations (..., hidden)."""
    on = combinations(2, attention.shape[-1]) == 1
    return jnp.where(on, attention[..., None, :], 1 - attention[..., None, :]).prod(-1)


def predict(attention: Array, output_weight: Array) -> Array:
    """P(outcome | cues, weights) (..., outcome), with the hidden nodes summed out."""
    return pattern_probabilities(attention) @ jax.nn.sigmoid(combinations(2, len(output_weight)) @ output_weight)


def node_signs(trials: Trials, nodes: int) -> Array:
    """What each output node is taught (..., node): 1 to be on, −1 to be off, and 0 without feedback."""
    if nodes < trials.outcomes.shape[-1]:
        came = trials.outcomes * trials.feedback
        return came[..., :1] - came[..., 1:]
    return (2 * trials.outcomes - 1) * trials.feedback


def node_likelihood(signs: Array, net_input: Array) -> Array:
    """The probability of what a node was taught, as `node_signs` gives it; 1 if it was taught nothing."""
    return jnp.where(signs == 0, 1, jax.nn.sigmoid(signs * net_input))
