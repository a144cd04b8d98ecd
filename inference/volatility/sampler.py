"""The posterior of volatile regression. Outcomes are independent, and so are cues that have never met in training."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cuewise.generative.errors import InputError, argument
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.model import CHAINS, Draws, Model, Posterior, Sampler
from cuewise.inference.regression.closed_form import regression_posterior
from cuewise.inference.shared_variance.samplers.cue_groups import connected
from cuewise.inference.volatility import assumptions
from cuewise.inference.volatility.filters import Filters

STEPS_PER_PARTICLE = 16  # particles in proportion to a filter's length keep the noise in its likelihood the same
MAX_NUMBERS = 6.4e7  # in all the particles' covariances: 0.5 GB
MAX_DRAWS = 8000


class Part(NamedTuple):
    """An independent part of the posterior."""

    outcome: int
    cues: list[int]
    steps: int  # that its weights take in training, in all


def parts(trials: Trials) -> list[Part]:
    found = []
    for outcome, taught in enumerate(trials.feedback.T):
        present = trials.cues[taught] != 0
        found += [Part(outcome, list(cues), int(present[:, cues].sum())) for cues in connected(present.T @ present)]
    return found


def most_particles(trials: Trials, draws: int) -> int:
    """How many each filter has room for."""
    return int(MAX_NUMBERS / (CHAINS * draws * sum(len(part.cues) ** 2 for part in parts(trials))))


def sample(
    model: Model, parameters: Values, trials: Trials, at: Sequence[int], draws: int, rng: np.random.Generator
) -> Iterator[Posterior]:
    if not (most := most_particles(trials, draws)):
        raise InputError(f"{draws:,} draws a chain do not fit in memory; give fewer {argument('draws')}")
    filters = [
        (part, Filters(parameters, len(part.cues), draws, min(1 + part.steps // STEPS_PER_PARTICLE, most), rng))
        for part in parts(trials)
    ]
    wanted = set(at)
    for index in range(max(wanted, default=-1) + 1):
        cues = trials.cues[index]
        for part, own in filters:
            own.drift(cues[part.cues] * trials.possible[index, part.outcome])
        if index in wanted:
            yield _joined(filters, cues, (*trials.sizes[:2], CHAINS, draws))
        for part, own in filters:
            own.learn(cues[part.cues] * trials.feedback[index, part.outcome], trials.outcomes[index, part.outcome])


def _joined(filters: list[tuple[Part, Filters]], cues: Array, shape: tuple[int, ...]) -> Posterior:
    weight = Draws(np.empty(shape), np.empty(shape))
    volatility = Draws(np.empty(shape), np.empty(shape))
    for part, own in filters:
        for whole, found in zip((weight, volatility), own.posterior(), strict=True):
            whole.values[part.cues, part.outcome] = found.values
            whole.means[part.cues, part.outcome] = found.means
    return regression_posterior(cues, weight, volatility=volatility)


def _check(parameters: Values, trials: Trials) -> None:
    if not most_particles(trials, MAX_DRAWS):
        raise InputError("too many cues are linked by compounds for the particle filters to fit in memory")


PARTICLE_MCMC = Sampler(
    "mcmc",
    "particle MCMC over the volatilities, with the weights integrated out",
    sample,
    _check,
    max_draws=MAX_DRAWS,
    assumes=assumptions.volatile_weights,
)
