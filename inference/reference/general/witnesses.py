"""The general reference: two populations of walkers that reach the posterior from opposite sides.

Chains that all start in the prior miss a mode that the prior makes rare, and agree with each other while they do.
So the two populations have opposite faults:

1. One comes from the prior, by tempered sequential Monte Carlo (Del Moral, Doucet & Jasra, 2006). If it errs, it is
   too slow to leave what the prior favours.
2. One comes from the data: its walkers climb the likelihood by Rprop (Riedmiller & Braun, 1993), ignoring the prior,
   and are then let go. If it errs, it is too slow to leave what the data favour.

Both then follow one Markov chain (`walk.py`), in which each is offered jumps to the modes that either has found.
Chains 0 and 1 are the first population's walkers end to end, and chains 2 and 3 the second's; the record "witness"
has the population's number. Where the two still disagree, the trial is untrusted.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil

import numpy as np
from scipy.special import softmax

from cuewise.generative.errors import InputError
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.model import CHAINS, Model, Posterior, Sampler
from cuewise.inference.reference.general.density import WALKERS, Density, factors
from cuewise.inference.reference.general.hamiltonian import Hamiltonian
from cuewise.inference.reference.general.walk import Walk
from cuewise.inference.reference.general.warm_up import trend, warm_up
from cuewise.inference.reference.kernel import Problem, as_draws
from cuewise.inference.resampling import effective_size, resample

MAX_TRIALS = 5000
MAX_TEMPERINGS = 40
CLIMBS = 24  # steps up the likelihood
RELEASE = (100, 100, 30, 10, 3, 1, 1)  # powers of the likelihood, by which the prior gets its say again
LOST = 20  # in log likelihood


def from_the_prior(density: Density, positions: Array, hamiltonian: Hamiltonian, rng: np.random.Generator) -> Array:
    """Sequential Monte Carlo: raise the likelihood's power from 0 to 1, by steps that half the walkers survive."""
    power = 0.0
    for left in reversed(range(MAX_TEMPERINGS)):
        logs = np.maximum(density.log_likelihood(positions), -1e300)
        rise = 1 - power
        while left and rise > 1e-30 and effective_size(softmax(rise * logs)) < (logs > -1e300).sum() / 2:
            rise *= 0.7
        positions = positions[resample(softmax(rise * logs), rng.random())]
        last = rise == 1 - power
        power += rise
        positions = hamiltonian.tune(replace(density, power=power), positions)
        if last:
            break
    return positions


def from_the_data(density: Density, positions: Array, hamiltonian: Hamiltonian, rng: np.random.Generator) -> Array:
    """Climb the likelihood by Rprop, which needs no scale. Some walkers stop early, in case a mode lies on the way."""
    steps = 0.1 * np.exp(rng.standard_normal(positions.shape))
    stops = rng.integers(2 * CLIMBS, size=(WALKERS, 1))
    uphill = _signs(density.slope(positions, prior_power=0.0)[1])
    for climb in range(CLIMBS):
        proposed = positions + (climb < stops) * steps * uphill
        new_logs, gradient = density.slope(proposed, prior_power=0.0)
        sound = np.isfinite(new_logs)[:, None]
        steps = np.minimum(steps * np.where(sound & (_signs(gradient) == uphill), 1.4, 0.4), 1 + abs(positions) / 3)
        positions = np.where(sound, proposed, positions)
        uphill = np.where(sound, _signs(gradient), uphill)
    for power in RELEASE:
        positions = hamiltonian.tune(replace(density, power=power), positions)
    return positions


def from_level_ground(density: Density, hamiltonian: Hamiltonian, rng: np.random.Generator) -> Array:
    """Start from the best points at which all the elements of a site are equal.

    A mixture that is summed out by hand, in a `numpyro.factor`, has components that no draw from the prior reveals. One
    that treats all cues alike is centred on such a point.
    """
    candidates = np.concatenate([density.level_draws(rng) for _ in range(4)])
    positions = rng.choice(candidates, WALKERS, p=softmax(np.maximum(density.log(candidates), -1e300)))
    for _ in RELEASE:
        positions = hamiltonian.tune(density, positions)
    return positions


def _signs(gradient: Array) -> Array:
    """Of the slopes that are more than rounding error."""
    return np.where(abs(gradient) > 1e-8, np.sign(gradient), 0)


def _start(density: Density, has_factor: bool, rng: np.random.Generator) -> Walk:
    """Both populations, each brought to the posterior in its own way."""
    prior = density.prior_draws(rng)
    prior = prior[np.resize(np.flatnonzero(np.isfinite(prior).all(1)), WALKERS)]  # a draw may round to an edge
    hamiltonian = Hamiltonian(prior, rng)
    first = from_the_prior(density, prior, hamiltonian, rng)
    if not np.isfinite(density.log(first)).all():
        raise InputError(
            f"{density.problem.model.name}: the declaration gives the feedback before trial "
            f"{density.problem.index + 1} no finite density, at any of {WALKERS} draws from its prior"
        )
    second = from_the_data(density, density.prior_draws(rng, even=True), Hamiltonian(prior, rng), rng)
    if has_factor:
        second[::3] = from_level_ground(density, Hamiltonian(prior, rng), rng)[::3]
    # The second population speaks for the data. A walker that fits them far worse than any of the first has got lost.
    fits = density.log_likelihood(second) > density.log_likelihood(first).min() - LOST
    second = np.where((fits & np.isfinite(density.log(second)))[:, None], second, first)
    return Walk(density, np.r_[first, second], hamiltonian, rng)


def _posterior(problem: Problem, has_factor: bool, draws: int, rng: np.random.Generator) -> Posterior:
    density = Density(problem)
    kept = ceil(draws * CHAINS / (2 * WALKERS))
    by_sweep = []
    acceptances = []
    with np.errstate(all="ignore"):  # a wild proposal overflows, and is refused
        walk = _start(density, has_factor, rng)
        settled, spacing = warm_up(walk, kept)
        for _ in range(kept):
            for _ in range(spacing):
                walk.sweep()
                acceptances.append(walk.hamiltonian.acceptance)
            by_sweep.append(density.records(walk.positions))
        drift = trend(np.stack([each["prediction"] for each in by_sweep]))
    health = {"walk_settled": settled, "walk_trend": drift, "walk_acceptance": np.mean(acceptances)}
    records = {name: np.full((CHAINS, draws), value, float) for name, value in health.items()}
    records["witness"] = np.repeat([1.0, 1.0, 2.0, 2.0], draws).reshape(CHAINS, draws)
    for name in by_sweep[0]:
        walks = np.moveaxis(np.stack([each[name] for each in by_sweep], -1, dtype=float), 0, -2)  # (..., walker, sweep)
        records[name] = walks.reshape(*walks.shape[:-2], CHAINS, -1)[..., :draws]
    return as_draws(records)


def _sample(
    model: Model, parameters: Values, trials: Trials, at: Sequence[int], draws: int, rng: np.random.Generator
) -> Iterator[Posterior]:
    model_parameters = model.own(parameters)
    has_factor = bool(factors(model, model_parameters, trials))
    for index in at:
        yield _posterior(Problem(model, model_parameters, trials.before(index), index), has_factor, draws, rng)


def _check(parameters: Values, trials: Trials) -> None:
    if trials.sizes.trials > MAX_TRIALS:
        raise InputError(
            f"the general sampler takes up to {MAX_TRIALS:,} trials, and this design has {trials.sizes.trials:,}"
        )


# Like NUTS, it averages raw draws, with nothing integrated out.
GENERAL = Sampler(
    "general", "the general sampler (two populations)", _sample, _check, target_mcse=0.01, max_draws=32_000
)
