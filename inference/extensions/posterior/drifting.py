"""The reference for `drifting_shared_variance`: collapsed Metropolis-within-Gibbs sampling.

It integrates the drift out in one batch, sharing no code with the learner's filter.
"""

from functools import partial

import numpy as np

from cuewise.inference.extending import Trials, Values
from cuewise.inference.extensions.posterior import assumptions
from cuewise.inference.extensions.posterior.numpy_chains import Record, Sweeps, walking
from cuewise.inference.extensions.posterior.variance_moves import ChainState, Jumps, Regressions


def walk(parameters: Values, trials: Trials, rng: np.random.Generator) -> Sweeps:
    count = trials.sizes.cues
    step_variance = parameters["drift_variance"]
    products = []
    for seen, outcomes in zip(trials.feedback.T, trials.outcomes.T, strict=True):
        cues = trials.cues[seen]
        drifted = step_variance * (np.flatnonzero(seen) + 1)
        noise = cues @ cues.T * np.minimum.outer(drifted, drifted) + parameters["noise_variance"] * np.eye(len(cues))
        columns = np.c_[cues, cues * drifted[:, None], outcomes[seen]]  # X, the covariance of y with the drift, and y
        products.append(columns.T @ np.linalg.solve(noise, columns))
    product = np.stack(products)
    x = slice(count)
    d = slice(count, -1)
    y = -1
    carried = np.eye(count) - product[:, d, x]
    explained, directions = np.linalg.eigh(product[:, d, d])

    def read(start: ChainState, index: int) -> Record:
        root = directions * np.sqrt(np.maximum(step_variance * (index + 1) - explained, 0))[:, None]
        mean, weight = (carried @ each.swapaxes(0, 1) + product[:, d, y, None] for each in (start.mean, start.weight))
        weight += root @ rng.standard_normal(weight.shape)
        variance = np.einsum("jik,kljw,jil->ijw", carried, start.covariance, carried) + (root**2).sum(2).T[..., None]
        now = start._replace(mean=mean.swapaxes(0, 1), weight=weight.swapaxes(0, 1))
        return now.record(trials.cues[index]) | {"weight.variance": variance}

    data = Regressions.shared(product[:, x, y].T, product[:, x, x].T)
    return (partial(read, state) for state in Jumps(parameters, trials, rng).walk(data))


DRIFT_INTEGRATED_OUT = walking(
    "Gibbs sampling with jumps, the drift integrated out",
    walk,
    max_trials=3000,
    assumes=assumptions.drifting_shared_variance,
)
