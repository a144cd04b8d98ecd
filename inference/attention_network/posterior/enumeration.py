"""The attention network's exact posterior, by listing every pair of a hidden matrix W and output weights v."""

from collections.abc import Iterator, Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from cuewise.generative.errors import InputError, argument
from cuewise.generative.models import attention_network as network
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.attention_network.posterior import assumptions
from cuewise.inference.attention_network.posterior.draws import on_trial, weight_draws
from cuewise.inference.model import CHAINS, Draws, Model, Posterior, Sampler
from cuewise.inference.reference.trial_types import same_evidence, trial_types

MAX_HYPOTHESES = 2**24
MAX_OUTPUT_HYPOTHESES = 3**10  # each has a table over hidden patterns and outcomes


def hypotheses(cues: int, nodes: int) -> tuple[Array, Array]:
    """The levels of every W (W, hidden, cue) and every v (v, hidden, node), for this many cues and output nodes."""
    hidden = network.combinations(2, cues * cues)
    output = network.combinations(3, cues * nodes)
    return hidden.reshape(-1, cues, cues), output.reshape(-1, cues, nodes)


def check_size(parameters: Values, trials: Trials, who: str, advice: str) -> None:
    """Refuse a network with too many hypotheses to list, saying `who` would list them, and ending with `advice`."""
    cues = trials.sizes.cues
    nodes = network.output_nodes(trials.sizes.outcomes, parameters["outcome_coding"])
    if 3 ** (cues * nodes) > min(MAX_HYPOTHESES // 2 ** (cues**2), MAX_OUTPUT_HYPOTHESES):
        raise InputError(
            f"{who} would need 2^{cues**2} × 3^{cues * nodes} hypotheses for {cues} cue(s) and {nodes} output "
            f"node(s); it takes up to 4 cues with one node, 3 with three, 2 with five, or 1 with ten. {advice}"
        )


@partial(jax.jit, static_argnums=0)
def log_joint(nodes: int, output_prior_mean: Array, types: Trials, counts: Array) -> Array:
    """log P(W, v, outcomes) (W, v), for these counts of each type of trial."""
    hidden_level, output_level = hypotheses(types.sizes.cues, nodes)
    net_input = network.combinations(2, types.sizes.cues) @ network.output_weights(output_level, nodes)

    def add(total: Array, typed: tuple[Trials, Array]) -> tuple[Array, None]:
        trial, count = typed
        patterns = network.pattern_probabilities(network.activation(network.hidden_weights(hidden_level) @ trial.cues))
        given_pattern = network.node_likelihood(network.node_signs(trial, nodes), net_input).prod(-1)
        return total + count * jnp.log(patterns @ given_pattern.T), None

    prior = network.output_log_prior(output_prior_mean)[output_level].sum((1, 2)) - np.log(len(hidden_level))
    return jax.lax.scan(add, jnp.tile(prior, (len(hidden_level), 1)), (types, counts))[0]


@partial(jax.jit, static_argnums=(0, 1))
def _moments(nodes: int, outcomes: int, posterior: Array, cues: Array) -> dict[str, tuple[Array, Array]]:
    """Each quantity's mean and mean square."""
    hidden_level, output_level = hypotheses(len(cues), nodes)
    hidden_weight = network.hidden_weights(hidden_level)
    output_weight = network.output_weights(output_level, outcomes)
    attention = network.activation(hidden_weight @ cues)
    patterns = network.pattern_probabilities(attention)  # (W, h)
    on = jax.nn.sigmoid(network.combinations(2, len(cues)) @ output_weight)  # (v, h, outcome)

    def prediction(given_pattern: Array) -> tuple[Array, Array]:
        given_weights = patterns @ given_pattern
        return (posterior * given_weights).sum(), (posterior * given_weights**2).sum()

    hidden = jnp.tensordot(posterior.sum(1), hidden_weight[..., None] == network.HIDDEN_VALUES, 1)
    output = jnp.tensordot(posterior.sum(0), output_weight[..., None] == network.OUTPUT_VALUES, 1)
    return {
        "prediction": jax.lax.map(prediction, on.T),
        "attention": (posterior.sum(1) @ attention, posterior.sum(1) @ attention**2),
        "hidden_weight": (hidden, hidden),
        "output_weight": (output, output),
    }


def sample(
    model: Model, parameters: Values, trials: Trials, at: Sequence[int], draws: int, rng: np.random.Generator
) -> Iterator[Posterior]:
    cues, outcomes, _ = trials.sizes
    nodes = network.output_nodes(outcomes, parameters["outcome_coding"])
    (types, counts) = trial_types(trials)
    levels = [np.asarray(part, np.int8) for part in hypotheses(cues, nodes)]
    for run in same_evidence(trials, at):
        logs = np.asarray(log_joint(nodes, float(parameters["output_prior_mean"]), types, counts[run[0]]))
        posterior = np.exp(logs - logs.max())
        posterior /= posterior.sum()
        drawn = np.unravel_index(rng.choice(posterior.size, (CHAINS, draws), p=posterior.ravel()), posterior.shape)
        hidden, output = (part[rows] for part, rows in zip(levels, drawn, strict=True))
        weights = weight_draws(hidden, output, outcomes)
        for row in trials.cues[run]:
            prediction, attention = on_trial(np.concatenate(hidden), np.concatenate(output), outcomes, row)
            sampled = weights | {
                "prediction": Draws(prediction.reshape(-1, CHAINS, draws)),
                "attention": Draws(attention.reshape(-1, CHAINS, draws)),
            }
            moments = jax.device_get(_moments(nodes, outcomes, posterior, row))
            yield {
                name: Draws(sampled[name].values, mean[..., None, None], square - mean**2)
                for name, (mean, square) in moments.items()
            }


def _check(parameters: Values, trials: Trials) -> None:
    check_size(parameters, trials, "enumeration", f"Use {argument('sampler', 'mcmc')}")


ENUMERATION = Sampler(
    "exact",
    "enumeration",
    sample,
    _check,
    assumes=assumptions.attention_network,
    ignores_order=True,
)
