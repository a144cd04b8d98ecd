"""The baseline in every comparison: someone who ignores the cues.

They choose among the possible outcomes at random. Their ratings have a mean and a spread, which are fitted in the same
way as any learner's parameters, so that the comparison is fair.
"""

import jax.numpy as jnp
import numpy as np

from cuewise.comparisons.fitting.candidates import GUESSING, Candidate
from cuewise.comparisons.fitting.responses import SLOPE, rating_parameters
from cuewise.generative.parameters import Values
from cuewise.generative.people import People
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.learner import Beliefs, Learner
from cuewise.inference.response import options


def _init(parameters: Values, sizes: Sizes, key: Array) -> Array:
    return jnp.zeros(())


def _step(parameters: Values, state: Array, trial: Trials) -> tuple[Array, Beliefs]:
    return state, {"prediction": jnp.full(trial.possible.shape, 0.5)}  # with one outcome too, that is an even chance


GUESSER = Learner(name=GUESSING, model=None, parameters=(), init=_init, step=_step)


def at_random(people: People) -> Array:
    """The log probability (person, trial) of each choice."""
    return np.where(people.responses >= 0, -np.log(np.asarray(options(people.trials.possible)).sum(-1)), 0.0)


def to_fit(people: People) -> list[Candidate]:
    """The guesser, if there are ratings; choices leave it nothing to fit."""
    if not people.ratings:
        return []
    free = tuple(each for each in rating_parameters(*people.ratings.span) if each.name != SLOPE)
    return [Candidate(GUESSER, free, {SLOPE: 0.0})]
