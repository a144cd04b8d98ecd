"""The exact posterior of noisy-OR, by listing every set of causes for each outcome.

It is computed in batch, from how often each type of trial has come, and shares no arithmetic with the learner.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import softmax

from cuewise.generative.parameters import Values
from cuewise.generative.trials import Trials
from cuewise.inference.model import CHAINS, Draws, Model, Posterior, Sampler
from cuewise.inference.noisy_or.posterior import assumptions
from cuewise.inference.noisy_or.posterior.assumptions import log_absence, log_likelihood, log_prior
from cuewise.inference.reference.trial_types import same_evidence, trial_types


def sample(
    model: Model, parameters: Values, trials: Trials, at: Sequence[int], draws: int, rng: np.random.Generator
) -> Iterator[Posterior]:
    cues, outcomes, _ = trials.sizes
    causes = 1.0 * np.indices((2,) * cues).reshape(cues, -1)  # (cue, hypothesis)
    types, counts = trial_types(trials)
    for run in same_evidence(trials, at):
        logs = np.tile(log_prior(parameters, causes).sum(0), (outcomes, 1))
        for shown, came, times in zip(
            types.cues, types.outcomes, counts[run[0], :, None] * types.feedback, strict=True
        ):
            logs += times[:, None] * log_likelihood(log_absence(parameters, shown @ causes), came[:, None])
        posterior = softmax(logs, 1)
        drawn = np.stack([rng.choice(len(chances), (CHAINS, draws), p=chances) for chances in posterior])

        is_cause = causes @ posterior.T
        cause = Draws(causes[:, drawn], is_cause[..., None, None], is_cause * (1 - is_cause))
        for index in run:
            chance = -np.expm1(log_absence(parameters, trials.cues[index] @ causes))
            mean = posterior @ chance
            prediction = Draws(chance[drawn], mean[:, None, None], posterior @ chance**2 - mean**2)
            yield {"prediction": prediction, "cause": cause}


ENUMERATION = Sampler("exact", "enumeration", sample, assumes=assumptions.noisy_or, ignores_order=True)
