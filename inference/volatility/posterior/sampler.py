"""The posterior of volatile regression. Outcomes are independent, and so are cues that have never met in training."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cuewise.generative import limits
from cuewise.generative.errors import InputError
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.model import CHAINS, Draws, Model, Posterior, Sampler
from cuewise.inference.regression.posterior.closed_form import regression_posterior
from cuewise.inference.shared_variance.posterior.cue_groups import connected
from cuewise.inference.volatility.posterior import assumptions, look_ahead
from cuewise.inference.volatility.posterior.filters import PARTICLES_PER_DRAW, Filters

MEMORY_SHARE = 0.4  # for all the particles' covariances
MAX_DRAWS = 4000


class IndependentPart(NamedTuple):
    """An independent part of the posterior."""

    outcome: int
    cues: list[int]


def parts(trials: Trials) -> Iterator[IndependentPart]:
    for outcome, taught in enumerate(trials.feedback.T):
        present = trials.cues[taught] != 0
        yield from (IndependentPart(outcome, list(cues)) for cues in connected(present.T @ present))


def most_draws(trials: Trials) -> int:
    """How many a chain fit in memory."""
    return limits.room(CHAINS * PARTICLES_PER_DRAW * sum(len(part.cues) ** 2 for part in parts(trials)), MEMORY_SHARE)


def sample(
    model: Model, parameters: Values, trials: Trials, at: Sequence[int], draws: int, rng: np.random.Generator
) -> Iterator[Posterior]:
    """One pass over the trials serves every index."""
    if draws > (most := most_draws(trials)):
        raise InputError(f"the particles for {draws:,} draws a chain do not fit in memory; this design allows {most:,}")
    filters = [(part, Filters(parameters, len(part.cues), draws, rng)) for part in parts(trials)]
    wanted = set(at)
    first = min(wanted, default=0)
    tilts = [_tilts(parameters, trials, part, first) for part, _ in filters]
    for index in range(max(wanted, default=-1) + 1):
        moving = np.outer(trials.cues[index], trials.possible[index])
        if index in wanted:
            yield _joined(filters, moving, trials.cues[index], draws)
        for ((outcome, cues), part_filters), tilt in zip(filters, tilts, strict=True):
            came = trials.outcomes[index, outcome] if trials.feedback[index, outcome] else None
            part_filters.advance(moving[cues, outcome], came, tilt[index], tilt[index + 1])


def _tilts(parameters: Values, trials: Trials, part: IndependentPart, first: int) -> Array:
    """The tilts (trial + 1, cue). They look ahead as far as the `first` trial that is wanted, and are 0 from there."""
    own = trials.with_columns(part.cues, part.outcome)
    moving = own.cues * own.possible[:, None]
    tilts = np.zeros((trials.sizes.trials + 1, len(part.cues)))
    tilts[:first] = look_ahead.tilts(parameters, moving[:first], own.outcomes[:first], own.feedback[:first])
    return tilts


def _joined(filters: list[tuple[IndependentPart, Filters]], moving: Array, shown: Array, draws: int) -> Posterior:
    weight, mean, volatility = np.empty((3, *moving.shape, CHAINS, draws))
    for (outcome, cues), part_filters in filters:
        part_weight, part_volatility = part_filters.posterior(moving[cues, outcome])
        weight[cues, outcome] = part_weight.values
        mean[cues, outcome] = part_weight.means
        volatility[cues, outcome] = part_volatility.values
    return regression_posterior(shown, Draws(weight, mean), volatility=Draws(volatility))


def _check(parameters: Values, trials: Trials) -> None:
    if most_draws(trials) < MAX_DRAWS:
        raise InputError("too many cues are linked by compounds for the particle filters to fit in memory")


PARTICLE_FILTERS = Sampler(
    "particles",
    "four particle filters over the volatilities, with the weights integrated out",
    sample,
    _check,
    max_draws=MAX_DRAWS,
    assumes=assumptions.volatile_weights,
)
