"""From draws of the attention network's weights to draws of its quantities."""

from collections.abc import Callable, Iterator
from functools import partial

import jax
import numpy as np

from cuewise.generative.models import attention_network as network
from cuewise.generative.trials import Array
from cuewise.inference.jax_helpers import in_batches
from cuewise.inference.model import Draws

AT_ONCE = 1000  # draws in one call, so that their number never changes what is compiled


def network_draws(hidden_level: Array, output_level: Array, cues: Array, outcomes: int) -> Iterator[dict[str, Draws]]:
    """The quantities on each row of `cues`, from levels (hidden, cue or node, chain, draw)."""
    shape = hidden_level.shape[2:]
    hidden, output = (part.reshape(*part.shape[:2], -1).transpose(2, 0, 1) for part in (hidden_level, output_level))

    def draws(quantities: Callable[..., dict[str, Array]], *given: Array) -> dict[str, Draws]:
        found = in_batches(lambda rows: quantities(outcomes, hidden[rows], output[rows], *given), len(hidden), AT_ONCE)
        return {
            name: Draws(np.moveaxis(each, 0, -1).astype(float, "C").reshape(*each.shape[1:], *shape))
            for name, each in found.items()
        }

    weights = draws(_weights)
    return (weights | draws(_on_trial, row) for row in cues)


@partial(jax.jit, static_argnums=0)
def _weights(outcomes: int, hidden_level: Array, output_level: Array) -> dict[str, Array]:
    return {
        "hidden_weight": network.hidden_weights(hidden_level)[..., None] == network.HIDDEN_VALUES,
        "output_weight": network.output_weights(output_level, outcomes)[..., None] == network.OUTPUT_VALUES,
    }


@partial(jax.jit, static_argnums=0)
def _on_trial(outcomes: int, hidden_level: Array, output_level: Array, cues: Array) -> dict[str, Array]:
    attention = network.activation(network.hidden_weights(hidden_level) @ cues)
    prediction = jax.vmap(network.predict)(attention, network.output_weights(output_level, outcomes))
    return {"prediction": prediction, "attention": attention}
