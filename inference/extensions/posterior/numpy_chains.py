"""Running a Markov chain that is written in NumPy, so that a new design has nothing to compile.

NumPy is quick only on wide arrays, so 64 independent walkers move side by side, along the last axis. Each of the
four chains is 16 of them end to end. Walkers that disagree therefore show as a small effective sample size, which
brings longer walks, with longer warm-ups.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import batched, groupby, islice
from typing import Any

import numpy as np

from cuewise.inference.extending import CHAINS, Array, Draws, InputError, Model, Sampler, Trials, Values, as_draws

WALKERS = 64
WARMUP = 50  # sweeps at least; a long walk has a quarter of its length
MAX_WEIGHT_DRAWS = 2**23  # draws of weights, over the trials that share a walk
MAX_ENTRIES = 2**15  # cues² × outcomes

type Record = dict[str, Array]
"""One draw (..., walker) of each quantity, and optionally its "name.mean" and "name.variance" given the rest."""

type Sweeps = Iterator[Callable[[int], Record]]
"""They go on for ever. Each is its record, as a function of the index of a trial after the last feedback."""

type MarkovChain = Callable[[Values, Trials, np.random.Generator], Sweeps]


def walking(summary: str, walk: MarkovChain, max_trials: int, max_work: float = np.inf, **fields: Any) -> Sampler:
    """The Sampler that follows this walk. `max_work` limits trials × cues² × outcomes; `fields` go to the Sampler."""

    def check(parameters: Values, trials: Trials) -> None:
        cues, outcomes, length = trials.sizes
        for what, size, limit in (
            ("trials", length, max_trials),
            ("cues² × outcomes", cues**2 * outcomes, MAX_ENTRIES),
            ("trials × cues² × outcomes", length * cues**2 * outcomes, max_work),
        ):
            if size > limit:
                raise InputError(f"its own sampler takes up to {limit:,} {what}, and this design has {size:,}")

    return Sampler("mcmc", summary, partial(_sample, walk), check, **fields)


def _sample(
    walk: MarkovChain,
    model: Model,
    parameters: Values,
    trials: Trials,
    at: Sequence[int],
    draws: int,
    rng: np.random.Generator,
) -> Iterator[Mapping[str, Draws]]:
    length = -(-draws * CHAINS // WALKERS)
    warmup = max(WARMUP, length // 4)
    trials_at_once = max(1, MAX_WEIGHT_DRAWS // (trials.sizes.cues * trials.sizes.outcomes * CHAINS * draws))
    taught = np.r_[0, trials.feedback.any(1).cumsum()]
    for _, same_feedback in groupby(at, lambda index: taught[index]):
        for batch in batched(same_feedback, trials_at_once):
            sweeps = islice(walk(parameters, trials.before(batch[0]), rng), warmup, warmup + length)
            for records in zip(*([read(index) for index in batch] for read in sweeps), strict=True):
                walks = {name: np.stack([each[name] for each in records], -1, dtype=float) for name in records[0]}
                yield as_draws(
                    {name: each.reshape(*each.shape[:-2], CHAINS, -1)[..., :draws] for name, each in walks.items()}
                )
