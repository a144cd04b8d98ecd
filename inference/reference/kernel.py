"""Running any Markov kernel at every trial, compiled once.

Each trial's chains see the same arrays, with the feedback of that trial and later ones masked. Chains advance
in blocks of one length, so neither a new trial nor more draws compiles anything again.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

import jax
import numpy as np

from cuewise.generative.errors import CuewiseWarning
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.jax_helpers import jit_per_model, keys
from cuewise.inference.model import CHAINS, Draws, Model, Posterior

BLOCK = 250
MAX_DRAWS_AT_ONCE = 2**15  # draws of a chain, summed over the trials that run side by side


class Problem(NamedTuple):
    """What a Kernel is to sample: the posterior before the trial at `index`, given the feedback in `trials`."""

    model: Model
    parameters: Values
    trials: Trials  # with feedback only before `index`
    index: Array  # of the trial to predict, counted from 0


def as_draws(records: Mapping[str, Array]) -> Posterior:
    """Each record (..., chain, draw) is a quantity's draws.

    One named "weight.mean" is the mean of "weight" given the rest of the state, and "weight.variance" its variance
    about that mean.
    """

    def draws(name: str) -> Draws:
        mean = records.get(f"{name}.mean")
        variance = records.get(f"{name}.variance")
        if mean is None and variance is not None:
            warnings.warn(
                f'the record "{name}.variance" is not used without "{name}.mean"', CuewiseWarning, stacklevel=2
            )
        return Draws(records[name], mean, 0.0 if mean is None or variance is None else np.mean(variance, (-2, -1)))

    return {name: draws(name) for name in records if "." not in name}


class Kernel(NamedTuple):
    """A Markov chain whose `sample` method makes a Sampler.

    `start(problem, key)` gives a dispersed state. `sweep(problem, state, key)` gives the next one, and a record
    of named arrays, which `collect` turns into a Posterior once they have axes (..., chain, draw). The first
    `warmup` sweeps, rounded up to a multiple of 250, are dropped. `together` trials are sampled side by side.
    """

    start: Callable[[Problem, Array], Any]
    sweep: Callable[[Problem, Any, Array], tuple[Any, Mapping[str, Array]]]
    collect: Callable[[Mapping[str, Array]], Posterior] = as_draws
    warmup: int = BLOCK
    together: int = 1  # trials side by side, which pays when a sweep is cheap and takes a fixed time

    def sample(
        self, model: Model, parameters: Values, trials: Trials, at: Sequence[int], draws: int, rng: np.random.Generator
    ) -> Iterator[Posterior]:
        width = self.together if draws * self.together <= MAX_DRAWS_AT_ONCE else 1
        for batch in batched(at, width):
            problems = model, parameters, trials, np.resize(batch, width)
            state = _each_chain(*problems, keys(rng, width, CHAINS), run=self.start)
            blocks = []
            for block in range(-self.warmup // BLOCK, -(-draws // BLOCK)):
                state, records = _each_chain(*problems, state, keys(rng, width, CHAINS), run=_Block(self.sweep))
                if block >= 0:
                    blocks.append(jax.device_get(records))
            for row in range(len(batch)):
                joined = {name: np.concatenate([each[name][row] for each in blocks], 1) for name in blocks[0]}
                yield self.collect(
                    {
                        name: np.moveaxis(each[:, :draws], (0, 1), (-2, -1)).astype(float, "C")
                        for name, each in joined.items()
                    }
                )


class _Block(NamedTuple):
    """BLOCK sweeps in a row. Two blocks of one sweep are equal, so they share their compiled code."""

    sweep: Callable

    def __call__(self, problem: Problem, state: Any, key: Array) -> Any:
        return jax.lax.scan(partial(self.sweep, problem), state, jax.random.split(key, BLOCK))


@jit_per_model
def _each_chain(model: Model, parameters: Values, trials: Trials, indices: Array, *arrays: Any, run: Callable) -> Any:
    """`run(problem, *arrays)` for each chain of the trials at `indices`. The arrays are (trial, chain, ...)."""

    def at_trial(index: Array, *per_chain: Any) -> Any:
        return jax.vmap(partial(run, Problem(model, parameters, trials.before(index), index)))(*per_chain)

    return jax.vmap(at_trial)(indices, *arrays)
