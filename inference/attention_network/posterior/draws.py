"""From draws of the attention network's weights to draws of its quantities."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from cuewise.generative.models import attention_network as network
from cuewise.generative.trials import Array
from cuewise.inference.jax_helpers import in_batches
from cuewise.inference.model import Draws

AT_ONCE = 1000  # draws in one call, so that their number never changes what is compiled


def weight_draws(hidden_level: Array, output_level: Array, outcomes: int) -> dict[str, Draws]:
    """Which value each weight has, from levels (chain, draw, hidden, cue or node)."""
    shape = hidden_level.shape[:2]
    levels = (part.reshape(-1, *part.shape[2:]) for part in (hidden_level, output_level))
    indicators = for_each_draw(partial(_weights, outcomes), *levels)
    return {name: Draws(each.reshape(*each.shape[:-1], *shape)) for name, each in indicators.items()}


def on_trial(hidden_level: Array, output_level: Array, outcomes: int, cues: Sequence[float]) -> tuple[Array, Array]:
    """The prediction (outcome, draw) and the attention (hidden, draw), from levels (draw, hidden, cue or node)."""
    return for_each_draw(partial(_on_trial, outcomes, np.array(cues)), hidden_level, output_level)


def for_each_draw(function: Callable[..., Any], *arrays: Array) -> Any:
    """What a compiled function gives for arrays (draw, ...), with the draw moved to the last axis."""
    results = in_batches(lambda rows: function(*(each[rows] for each in arrays)), len(arrays[0]), AT_ONCE)
    return jax.tree.map(lambda each: np.moveaxis(each, 0, -1).copy(), results)


@partial(jax.jit, static_argnums=0)
def _weights(outcomes: int, hidden_level: Array, output_level: Array) -> dict[str, Array]:
    return {
        "hidden_weight": network.hidden_weights(hidden_level)[..., None] == network.HIDDEN_VALUES,
        "output_weight": network.output_weights(output_level, outcomes)[..., None] == network.OUTPUT_VALUES,
    }


@partial(jax.jit, static_argnums=0)
def _on_trial(outcomes: int, cues: Array, hidden_level: Array, output_level: Array) -> tuple[Array, Array]:
    attention = network.activation(network.hidden_weights(hidden_level) @ cues)
    prediction = jax.vmap(network.predict)(attention, network.output_weights(output_level, outcomes))
    return prediction, attention
