"""Shared variance's Metropolis-within-Gibbs sampler: the sweep of `precision_moves`, on many groups of cues at once.

One chain starts with every variance large, one with all small, and two at random, so they start in different modes.
Random numbers come from NumPy, which is much faster at them than JAX is on a CPU.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import partial
from itertools import batched
from threading import Event

import jax
import numpy as np

from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.jax_helpers import float64, jit_program
from cuewise.inference.model import CHAINS, Draws, Model, Posterior, Sampler
from cuewise.inference.shared_variance.posterior import assumptions, large_groups
from cuewise.inference.shared_variance.posterior.cue_groups import Group, Solved, attention_moments, posteriors
from cuewise.inference.shared_variance.posterior.precision_moves import STRETCHING, Prior, Variates, sweep

BLOCK = 100  # sweeps in one call of the compiled code
SHUFFLED = 4  # about how many cues one shuffle moves; more would never be accepted
SIZES = (2, 4, 6, 8, 16, 32, 48, 64, 128, 256)  # groups are padded to these, to limit compilations
PRIOR = ("precision_shape", "precision_rate")
WIDTHS = {2: 16, 4: 8}  # how many groups of a size go side by side; a larger one fills the processor alone
MAX_ARRAY_SIZE = 2**23  # numbers in one array of draws that is held at a time


_prior = jax.jit(Prior.of)


@jit_program
def _large_block(
    prior: Prior, statistics: large_groups.GroupStatistics, precision: Array, numbers: tuple
) -> tuple[Array, tuple]:
    return jax.lax.scan(partial(large_groups.sweep, prior, statistics), precision, numbers)


@jit_program
def _block(prior: Prior, xy: Array, xx: Array, met: Array, precision: Array, numbers: Variates) -> tuple[Array, tuple]:
    return jax.lax.scan(partial(sweep, prior, xy, xx, met), precision, numbers)


def _propose(prior: Prior, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """λ from the prior or, as often, flat in its logarithm."""
    place = 2 * rng.random(shape) - 1
    proposal = np.exp(prior.low + (prior.high - prior.low) * place)
    from_prior = np.flatnonzero(place < 0)
    proposal.put(from_prior, rng.standard_gamma(float(prior.shape), len(from_prior)) / prior.rate)
    return proposal


def _random_numbers(prior: Prior, real: Array, met: Array, rng: np.random.Generator) -> Variates:
    """A block's random numbers: to move the cues that are `real`, and then to draw all those of `met`."""
    count, problems = real.shape
    shape = (BLOCK, count, problems)
    stretching = rng.random((BLOCK, 1, problems)) < STRETCHING
    picks = rng.random(shape) * real.sum(0)
    factor = (prior.high - prior.low) * rng.uniform(-1, 1, stretching.shape)
    chosen = real & ~stretching & (picks < SHUFFLED)
    # Sorting puts the chosen cues first: once in their own order, and once at random.
    places = np.argsort(~chosen, 1, kind="stable")
    order = np.empty_like(places)
    np.put_along_axis(order, places, np.argsort(np.where(chosen, -rng.random(shape), np.arange(count)[:, None]), 1), 1)
    return Variates(
        order,
        factor * (real & stretching & (picks < np.minimum(SHUFFLED, 0.75 * real.sum(0)))),
        _propose(prior, shape, rng),
        rng.standard_exponential((BLOCK, count + 1, problems)),
        rng.standard_normal((BLOCK, *met.shape)),
        rng.standard_gamma(prior.shape + met.sum(1) / 2, (BLOCK, len(met), problems)),
    )


def _sweeper(prior: Prior, xy: Array, xx: Array, real: Array, rng: np.random.Generator) -> Callable[[Array], tuple]:
    """A function that makes a block of sweeps from a given λ, in the way that suits groups of this size."""
    met = np.einsum("iijl->ijl", xx) > 0
    if len(real) <= large_groups.FEW:
        return lambda precision: _block(prior, xy, xx, met, precision, _random_numbers(prior, real, met, rng))

    statistics = large_groups.GroupStatistics.of(xy[..., 0], xx[..., 0])
    few = np.ones((large_groups.FEW, CHAINS), bool)

    def block(precision: Array) -> tuple:
        order = np.argsort(real + rng.random((BLOCK, *real.shape)), 1)  # padding first, and then the cues at random
        return _large_block(prior, statistics, precision, (order, _random_numbers(prior, few, met, rng)))

    return block


@float64
def _run(
    parameters: Values,
    draws: int,
    groups: Sequence[Group],
    size: int,
    width: int,
    rng: np.random.Generator,
    stop: Event,
) -> dict[Group, Solved]:
    """Sample up to `width` groups side by side, each padded to `size` cues."""
    outcomes = groups[0].xy.shape[1]
    xy = np.zeros((size, outcomes, width))
    xx = np.zeros((size, size, outcomes, width))
    real = np.tile(np.arange(size)[:, None] == 0, width)
    for column, group in enumerate(groups):
        count = len(group.cues)
        xy[:count, :, column] = group.xy
        xx[:count, :count, :, column] = group.xx
        real[:count, column] = True
    xy, xx, real = (np.repeat(part, CHAINS, -1) for part in (xy, xx, real))
    rates = np.resize([group.largest_rate(parameters) for group in groups], width).repeat(CHAINS)
    prior = jax.device_get(_prior({name: parameters[name] for name in PRIOR}, rates))
    sweeps = _sweeper(prior, xy, xx, real, rng)

    blocks = -(-draws // BLOCK)
    warmup = max(1, blocks // 10)
    kept = [np.empty((*part.shape[:-1], len(groups) * CHAINS, blocks, BLOCK)) for part in (real, xy, xy, xy)]
    precision = _propose(prior, real.shape, rng)
    precision[:, 0::CHAINS] = np.exp(prior.low[::CHAINS])
    precision[:, 1::CHAINS] = np.exp(prior.high)
    for block in range(-warmup, blocks):
        if stop.is_set():
            raise CancelledError
        precision, records = sweeps(precision)
        for store, record in zip(kept, records, strict=True) if block >= 0 else ():
            store[..., block, :] = np.moveaxis(np.asarray(record), 0, -1)[..., : store.shape[-3], :]

    chains = [store.reshape(*store.shape[:-3], len(groups), CHAINS, -1)[..., :draws] for store in kept]
    return {
        group: _solved(parameters, group, *(part[: len(group.cues), ..., column, :, :] for part in chains))
        for column, group in enumerate(groups)
    }


def _solved(parameters: Values, group: Group, precision: Array, drawn: Array, mean: Array, variance: Array) -> Solved:
    first, second = attention_moments(parameters, group.met, mean, variance)
    # A weight without data has variance E[τ²], which `first` estimates far better than draws of τ² do.
    weight_variance = np.where(group.met, variance.mean((2, 3)), first.mean((1, 2))[:, None])
    return Solved(Draws(drawn, mean, weight_variance), Draws(1 / precision, first, (second - first**2).mean((1, 2))))


def _sample(
    model: Model, parameters: Values, trials: Trials, at: Sequence[int], draws: int, rng: np.random.Generator
) -> Iterator[Posterior]:
    cues_at_once = max(1, MAX_ARRAY_SIZE // (trials.sizes.outcomes * CHAINS * draws))

    pool = ThreadPoolExecutor(4)
    stop = Event()

    def solve(groups: list[Group]) -> Iterator[Solved]:
        by_size: dict[int, list[Group]] = {}
        for group in groups:
            by_size.setdefault(next(size for size in SIZES if size >= len(group.cues)), []).append(group)
        jobs = [
            (batch, size, width, rng.spawn(1)[0])
            for size, same in sorted(by_size.items(), reverse=True)
            for width in [WIDTHS.get(size, 1)]
            for batch in batched(same, width)
        ]
        # The earliest trials go first, so that their results show the pace.
        running: dict[Group, Future] = {}
        for job in sorted(jobs, key=lambda job: groups.index(job[0][0])):
            running |= dict.fromkeys(job[0], pool.submit(_run, parameters, draws, *job, stop))
        return (running.pop(group).result()[group] for group in groups)

    try:
        yield from posteriors(parameters, trials, at, solve, cues_at_once)
    finally:  # after Ctrl-C, the threads end with the block that they are in, and nobody waits for them
        stop.set()
        pool.shutdown(wait=False, cancel_futures=True)


JUMPING_GIBBS = Sampler(
    "mcmc",
    "Gibbs sampling with jumps between modes",
    _sample,
    assumes=assumptions.shared_variance,
    ignores_order=True,
)
