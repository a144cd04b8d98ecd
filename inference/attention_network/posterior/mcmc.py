"""The attention network's reference by MCMC: Gibbs chains, each shared by as many trials as it can safely serve."""

from collections.abc import Iterator, Sequence

import numpy as np

from cuewise.generative.errors import InputError
from cuewise.generative.models import attention_network as network
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Trials
from cuewise.inference.attention_network.posterior import assumptions, gibbs
from cuewise.inference.attention_network.posterior.draws import weight_draws
from cuewise.inference.attention_network.posterior.reweighting import SharedChains
from cuewise.inference.model import CHAINS, Draws, Model, Posterior, Sampler
from cuewise.inference.reference.resuming import Resumable
from cuewise.inference.reference.trial_types import same_evidence, trial_types

SWEEPS = 3  # to a draw; successive sweeps are too alike to be worth diagnosing one by one
MAX_CUES = 10
MAX_TERMS = 2**15  # hidden patterns times types of trial


def sample(
    memory: dict[int, gibbs.State],
    model: Model,
    parameters: Values,
    trials: Trials,
    at: Sequence[int],
    draws: int,
    rng: np.random.Generator,
) -> Iterator[Posterior]:
    """`memory` keeps the chains that have seen the most feedback, since tests at the end need the most draws."""
    outcomes = trials.sizes.outcomes
    types, counts = trial_types(trials)
    nodes = network.output_nodes(outcomes, parameters["outcome_coding"])
    net = gibbs.describe(nodes, float(parameters["output_prior_mean"]), types)
    shared = None
    for run in same_evidence(trials, at):
        evidence = counts[run[0]]
        if shared is None or not shared.can_serve(evidence):
            taught = evidence.sum()
            states = gibbs.chains(net, evidence, SWEEPS * draws, rng, memory.get(taught))
            if taught >= max(memory, default=0):
                memory.clear()
                memory[taught] = states
            shared = SharedChains(net, evidence, states, outcomes)

        sweeps = shared.resample(evidence).reshape(CHAINS, draws, SWEEPS)
        drawn = sweeps[..., -1]
        weights = weight_draws(shared.hidden_level[drawn], shared.output_level[drawn], outcomes)
        for cues in trials.cues[run]:
            prediction, attention = shared.on_trial(tuple(cues))
            yield weights | {
                # Every sweep counts towards the prediction's mean, whose error decides the number of draws.
                "prediction": Draws(prediction.take(drawn, 1), prediction.take(sweeps, 1).mean(-1)),
                "attention": Draws(attention.take(drawn, 1)),
            }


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
    Resumable(sample),
    check,
    assumes=assumptions.attention_network,
    ignores_order=True,
)
