"""Importance resampling, to carry the attention network's chains on to later trials whose posteriors differ little.

A later posterior is the earlier one times the likelihood of the trials in between. So each state is weighed by that
likelihood, and repeated in proportion to its weight. Each chain is resampled by itself and in its own order, so the
chains stay independent, and what repetition costs shows in their effective sample size.

Two limits decide when new chains must be run instead:

- The weights must be nearly even, or few states would count.
- The mean weight, which is the probability of the trials in between, must not be small. No weight exceeds 1, so no
  state can have become more than 1 / (mean weight) times as probable: a mode too rare to be visited is still rare.
"""

from functools import lru_cache, partial

import jax
import numpy as np

from cuewise.generative.models import attention_network as network
from cuewise.generative.trials import Array
from cuewise.inference.attention_network.posterior.draws import for_each_draw, on_trial
from cuewise.inference.attention_network.posterior.gibbs import Network, State
from cuewise.inference.model import CHAINS
from cuewise.inference.resampling import effective_size, resample_chains

LEAST_SHARE = 0.7  # the effective number of a chain's weights, as a share of them all
LEAST_PROBABILITY = 0.1
REMEMBERED = 8  # types of trial, whose results for each state are kept


class SharedChains:
    """Chains of the posterior given `counts` (type,). A state is known by its place, counting chain after chain."""

    def __init__(self, net: Network, counts: Array, states: State, outcomes: int) -> None:
        rows, levels = (part.reshape(-1, *part.shape[2:]) for part in states)
        self.hidden_level = np.asarray(network.combinations(2, rows.shape[1]), np.int8)[rows]  # (state, hidden, cue)
        self.output_level = levels  # (state, hidden, node)
        self._counts = counts
        self._weights = np.ones(len(rows))
        self._likelihood = lru_cache(REMEMBERED)(partial(_likelihoods, net, rows, levels))
        # The prediction and the attention (outcome or hidden, state), for a tuple of cues.
        self.on_trial = lru_cache(REMEMBERED)(partial(on_trial, self.hidden_level, self.output_level, outcomes))

    def can_serve(self, counts: Array) -> bool:
        """Whether each chain is within both limits, after these later counts."""
        weights = self._weigh(counts)
        if not (weights.mean(1) >= LEAST_PROBABILITY).all():
            return False
        return bool((effective_size(weights) >= LEAST_SHARE * weights.shape[1]).all())

    def resample(self, counts: Array) -> Array:
        """The places (chain, sweep) of states that make chains of the posterior given these later counts."""
        return resample_chains(self._weigh(counts))

    def _weigh(self, counts: Array) -> Array:
        """Bring the weights (chain, sweep) up to these counts."""
        for kind in np.flatnonzero(counts != self._counts):
            self._weights *= self._likelihood(kind) ** (counts[kind] - self._counts[kind])
        self._counts = counts
        return self._weights.reshape(CHAINS, -1)


def _likelihoods(net: Network, rows: Array, levels: Array, kind: int) -> Array:
    """The probability (state,) of the outcomes of one type of trial."""
    return for_each_draw(partial(_likelihood, net, kind), rows, levels)


@jax.jit
def _likelihood(net: Network, kind: Array, rows: Array, levels: Array) -> Array:
    _, cues, nodes = levels.shape
    patterns = network.pattern_probabilities(net.activation[np.arange(cues), kind, rows])
    net_input = network.combinations(2, cues) @ network.output_weights(levels, nodes)
    return (patterns * network.node_likelihood(net.signs[kind], net_input).prod(-1)).sum(-1)
