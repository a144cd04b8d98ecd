"""Algorithm 5's fast path, for large batches.

Read `derived_attention.py` for the algorithm; the two are run side by side before this one is used.

Cues that never meet are independent, so ψ1 splits into small blocks, whose LDLᵀ factorisation is written out
entry by entry. Under `vmap` each entry is then one array over the batch, and no tiny matrix goes to LAPACK.
"""

from dataclasses import replace
from functools import lru_cache, partial
from operator import itemgetter
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Sizes, Trials
from cuewise.inference.learner import Belief, Beliefs, Learner
from cuewise.inference.regression.gaussian import Statistics
from cuewise.inference.shared_variance.fast.by_groups import Groups, by_groups
from cuewise.inference.shared_variance.parts.twin_cues import inverse_gamma, twins, unstable
from cuewise.inference.shared_variance.posterior.cue_groups import taught_groups

MAX_GROUP = 8  # beyond this many connected cues, the written-out code takes longer to compile than it saves
MAX_CUES = 32  # in all, for the same reason

type Moments = tuple[list[Array], list[Array]]
"""One outcome's E[w] and V[w], cue by cue."""


class State(NamedTuple):
    statistics: Statistics  # not yet divided by σ², so that parameter sets on one order share them
    seen: Array  # (outcome,)
    weights: list[Moments]  # [outcome]
    rate: list[Array]  # [cue]


def tune(learner: Learner, parameters: Values, trials: Trials) -> Learner | None:
    """The fast path of Algorithm 5, `learner`, for these stacked trials; None if it has none for them."""
    return _fast_path(learner, tuple(taught_groups(trials))) if parameters["updates"] == "once" else None


@lru_cache(maxsize=64)  # the same object each time, so that it compiles once
def _fast_path(learner: Learner, groups: Groups) -> Learner | None:
    if max(map(len, groups)) <= MAX_GROUP and sum(map(len, groups)) <= MAX_CUES:
        return replace(learner, init=_init, step=partial(_step, groups))
    return by_groups(learner, groups) if len(groups) > 1 else None


def _init(parameters: Values, sizes: Sizes, key: Array) -> State:
    zeros = [jnp.zeros(())] * sizes.cues
    rate = [jnp.float64(parameters["precision_rate"])] * sizes.cues
    return State(Statistics.empty(sizes), jnp.zeros(sizes.outcomes, bool), [(zeros, zeros)] * sizes.outcomes, rate)


def _solve(matrix: list[list[Array]], vector: list[Array]) -> tuple[list[Array], list[Array]]:
    """matrix⁻¹·vector and the diagonal of matrix⁻¹, from the lower triangle of a symmetric matrix."""
    count = len(vector)
    inverse_pivots = []
    rows = [[*[0.0] * i, 1.0] for i in range(count)]  # the rows of L⁻¹
    for k in range(count):
        inverse_pivots.append(1 / matrix[k][k])
        for i in range(k + 1, count):
            factor = matrix[i][k] * inverse_pivots[k]
            vector[i] -= factor * vector[k]
            for j in range(k + 1, i + 1):
                matrix[i][j] -= factor * matrix[j][k]
            for j in range(k + 1):
                rows[i][j] -= factor * rows[k][j]
    return (
        [sum(rows[k][i] * inverse_pivots[k] * vector[k] for k in range(i, count)) for i in range(count)],
        [sum(rows[k][i] * inverse_pivots[k] * rows[k][i] for k in range(i, count)) for i in range(count)],
    )


def _step(groups: Groups, parameters: Values, state: State, trial: Trials) -> tuple[State, Beliefs]:
    xy, xx = state.statistics
    noise = parameters["noise_variance"]
    prior_shape = parameters["precision_shape"]
    ridge = [noise * (prior_shape + state.seen.sum() / 2) / rate for rate in state.rate]

    def update(xy: Array, xx: Array) -> Moments:
        mean: dict[int, Array] = {}
        variance: dict[int, Array] = {}
        for group in groups:
            block = [[xx[i, k] + ridge[i] if i == k else xx[i, k] for k in group] for i in group]
            conditional = [1 / block[i][i] for i in range(len(group))]
            solved, marginal = _solve(block, [xy[i] for i in group])
            mean.update(zip(group, solved, strict=True))
            variance.update(zip(group, marginal if parameters["variance"] == "marginal" else conditional, strict=True))
        return [mean[i] for i in sorted(mean)], [noise * variance[i] for i in sorted(mean)]

    outcomes = range(len(xy))
    stacked = jax.lax.map(lambda statistics: update(*statistics), (xy, xx))  # so that one outcome's code serves all
    updated = [jax.tree.map(itemgetter(j), stacked) for j in outcomes]
    weights = [jax.tree.map(partial(jnp.where, trial.possible[j]), updated[j], state.weights[j]) for j in outcomes]
    mean, variance = zip(*weights, strict=True)

    seen = state.seen | trial.possible
    same = twins(xx)
    squares = [sum(v[i] + m[i] ** 2 for m, v in weights) for i in range(len(ridge))]
    rate = list(state.rate)
    for group in groups:
        for i in group:
            rate[i] = parameters["precision_rate"] + sum(same[i, k] * squares[k] for k in group) / 2

    shape = prior_shape + seen.sum() / 2
    means = jnp.array(mean)
    variances = jnp.array(variance)
    beliefs = {
        "prediction": jnp.array([sum(each * trial.cues[i] for i, each in enumerate(row)) for row in mean]),
        "weight": Belief(means.T, jnp.where(seen, jnp.sqrt(variances.T), np.nan)),
        "attention": inverse_gamma(shape, jnp.array(rate)),
        "unstable": unstable(parameters["variance"], xx, means, variances, shape, jnp.array(rate)),
    }
    return State(state.statistics.learn(trial, 1.0), seen, weights, rate), beliefs
