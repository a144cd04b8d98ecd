"""What the attention network's samplers assume, written out so that it can be checked against the declaration.

They share the declaration's helpers, such as `activation`, so an edit to one of those reaches both.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from cuewise.generative.models import attention_network as network
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.model import Point

MOST_ACTIVE = 3  # hidden nodes on a trial; with more, the probability of an outcome would round to 1


def attention_network(parameters: Values, trials: Trials, rng: np.random.Generator) -> Point:
    cues, outcomes, length = trials.sizes
    nodes = network.output_nodes(outcomes, parameters["outcome_coding"])
    hidden = rng.integers(2, size=(length, cues)) * (rng.random((length, cues)).argsort(1) < MOST_ACTIVE)
    levels = rng.integers(2, size=(cues, cues)), rng.integers(3, size=(cues, nodes))
    return jax.device_get(_point(nodes, float(parameters["output_prior_mean"]), trials, hidden, *levels))


@partial(jax.jit, static_argnums=0)
def _point(
    nodes: int, prior_mean: Array, trials: Trials, hidden: Array, hidden_level: Array, output_level: Array
) -> Point:
    hidden_weight = network.hidden_weights(hidden_level)
    output_weight = network.output_weights(output_level, trials.sizes.outcomes)
    attention = network.activation(trials.cues @ hidden_weight.T)
    net_input = hidden @ jnp.asarray(network.OUTPUT_VALUES, float)[output_level]

    log = hidden_level.size * np.log(0.5) + network.output_log_prior(prior_mean)[output_level].sum()
    log += jnp.log(jnp.where(hidden == 1, attention, 1 - attention)).sum()
    log += jnp.log(network.node_likelihood(network.node_signs(trials, nodes), net_input)).sum()
    sites = {
        "hidden_level": hidden_level,
        "output_level": output_level,
        "hidden": hidden,
        "attention": attention,
        "prediction": network.pattern_probabilities(attention)
        @ jax.nn.sigmoid(network.combinations(2, len(hidden_level)) @ output_weight),
        "hidden_weight": 1.0 * (hidden_weight[..., None] == network.HIDDEN_VALUES),
        "output_weight": 1.0 * (output_weight[..., None] == network.OUTPUT_VALUES),
    }
    return Point(sites, log)
