"""The reference for `sparse_shared_variance`: Metropolis-within-Gibbs sampling.

An ignored cue is one whose τ² is 0, which `Jumps` proposes like any other value.
"""

from functools import partial

import numpy as np

from cuewise.inference.extending import Trials, Values
from cuewise.inference.extensions.posterior import assumptions
from cuewise.inference.extensions.posterior.numpy_chains import Record, Sweeps, walking
from cuewise.inference.extensions.posterior.variance_moves import ChainState, Jumps, Regressions


def walk(parameters: Values, trials: Trials, rng: np.random.Generator) -> Sweeps:

    def read(state: ChainState, index: int) -> Record:
        return state.record(trials.cues[index]) | {"attended": state.variance > 0}

    seen = trials.feedback / parameters["noise_variance"]
    xy = trials.cues.T @ (seen * trials.outcomes)
    xx = np.einsum("ti,tk,tj->ikj", trials.cues, trials.cues, seen)
    jumps = Jumps(parameters, trials, rng, slab=parameters["slab_probability"])
    return (partial(read, state) for state in jumps.walk(Regressions.shared(xy, xx)))


# Predictions swing with the cues that are attended, so an error of .003 would take some 200,000 draws.
SPIKE_JUMPS = walking(
    "Gibbs sampling with jumps between modes",
    walk,
    max_trials=100_000,
    target_mcse=0.005,
    assumes=assumptions.sparse_shared_variance,
    ignores_order=True,
)
