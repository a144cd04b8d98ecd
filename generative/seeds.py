"""One seed, split into streams, so that changing the learner or the sampler never changes the trials."""

from typing import Literal, get_args

import numpy as np

from cuewise.generative.errors import InputError

DEFAULT_SEED = 0

Stream = Literal["order", "outcomes", "learner", "sampler", "responses", "search", "checks"]


def stream(seed: int, purpose: Stream, *place: int) -> np.random.Generator:
    """The generator for one purpose at one place, such as a group and a run."""
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}")
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(get_args(Stream).index(purpose), *place)))
