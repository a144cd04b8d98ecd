"""Fitting many learners to many people, as tasks that can run anywhere and in any order."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from cuewise.comparisons.parallel.tasks import run_tasks
from cuewise.comparisons.workbench.fitting import identifiability
from cuewise.comparisons.workbench.fitting.candidates import Candidate
from cuewise.comparisons.workbench.fitting.cohorts import Crowd
from cuewise.comparisons.workbench.fitting.hierarchical import arviz_tree, sampling
from cuewise.comparisons.workbench.fitting.hierarchical.loo import LeftOut, leave_out
from cuewise.comparisons.workbench.fitting.likelihood import SETS, Likelihood
from cuewise.comparisons.workbench.fitting.maximum_likelihood import Estimates, maximise
from cuewise.comparisons.workbench.fitting.search import STARTS, scattered
from cuewise.generative import limits
from cuewise.generative.errors import InputError, argument, unknown
from cuewise.generative.parameters import Parameter
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array
from cuewise.inference.model import CHAINS

METHODS = ("ml", "pooled", "hierarchical")
DRAWS = Parameter("draws", 1000, "draws a chain", "[50, 100000]")
PEOPLE_PER_TASK = 128
MEMORY_SHARE = 0.2  # for a posterior's draws


class Method(NamedTuple):
    """How to fit: one of `METHODS`, with its settings."""

    name: str
    starts: int | None  # None leaves it to the search
    draws: int
    seed: int

    @classmethod
    def read(cls, name: str, starts: int | None, draws: int | None, seed: int) -> "Method":
        if name not in METHODS:
            raise unknown("method", name, METHODS)
        unused, given = ("starts", starts) if name == "hierarchical" else ("draws", draws)
        if given is not None:
            raise InputError(f"{argument(unused)} does not apply to {argument('method', name)}")
        stream(seed, "search")  # which checks the seed
        starts = None if starts is None else int(STARTS.read(starts))
        draws = int(DRAWS.read(DRAWS.default if draws is None else draws))
        return cls(name, starts, draws, seed)

    def inputs(self) -> dict[str, Any]:
        """What a summary records of it."""
        if self.name == "hierarchical":
            return {"method": self.name, "draws": self.draws}
        return {"method": self.name, "starts": self.starts}


class Task(NamedTuple):
    """One learner, and the people to fit it to."""

    candidate: Candidate
    method: Method
    crowd: Crowd


class PerPerson(NamedTuple):
    """What a fit says of each person, along the first axis."""

    estimates: Estimates
    pointwise: Array  # (person, trial) the log-likelihood at the estimates
    choices: Array  # (person, trial, answer) probabilities
    rating: Array | None  # (person, trial) the mean
    prediction: Array  # (person, trial, outcome)
    attention: Array | None  # (person, trial, cue)
    raised: dict[str, Array]  # the learner's cautions
    with_fresh_runs: Array  # a random learner's log-likelihood, from other runs than those that it was fitted with


class Fitted(NamedTuple):
    """One learner's fit. Its `posterior`, `left_out` and `predicted` belong to a hierarchical one."""

    people: PerPerson
    probe: Array  # Fisher's information at a few points, which shows what trades off
    posterior: sampling.HierarchicalDraws | None = None
    left_out: LeftOut | None = None
    predicted: Array | None = None
    resampled: Array | None = None  # (resample, parameter) a pooled fit's estimates for the crowd's resamples

    @property
    def diverged(self) -> Array:
        """For each person, whether the learner diverged, and so has no fit."""
        return np.isnan(self.people.pointwise).any(1)


def fit_all(
    pairs: Sequence[tuple[Candidate, Crowd]], method: Method, scheduler: str | None, resume: str | os.PathLike | None
) -> list[Fitted]:
    """Each candidate, fitted to its crowd. Only people who are fitted one by one can be split among tasks."""
    batches = []
    for candidate, crowd in pairs:
        everyone = np.arange(len(crowd.columns))
        for person in everyone.tolist():
            candidate.learner.check(candidate.defaults, crowd.own_trials(person))
        if method.name == "hierarchical" and candidate.free:
            _check_hierarchy(candidate, crowd, method)
        size = PEOPLE_PER_TASK if method.name == "ml" or not candidate.free else len(everyone)
        batches.append(
            [Task(candidate, method, crowd.of(everyone[start : start + size])) for start in everyone[::size]]
        )
    tasks = [task for batch in batches for task in batch]
    advice = f"fit fewer learners, or fix a parameter with {argument('parameters')}"
    done = iter(
        run_tasks(fit_task, tasks, scheduler=scheduler, resume=resume, label="fitting", advice=advice, even=False)
    )
    return [_join([next(done) for _ in batch]) for batch in batches]


def _check_hierarchy(candidate: Candidate, crowd: Crowd, method: Method) -> None:
    if crowd.observed.answered.any(1).sum() < 2:
        raise InputError(f"a hierarchical fit needs responses from at least two people; use {argument('method', 'ml')}")
    size = CHAINS * method.draws * len(crowd.columns) * len(candidate.free)
    if size > (most := limits.room(1, MEMORY_SHARE)):
        raise InputError(
            f"the posterior would hold {size:,} numbers, and the limit is {most:,}; lower {argument('draws')}"
        )


def _join(parts: list[Fitted]) -> Fitted:
    people = jax.tree.map(lambda *each: np.concatenate(each), *(part.people for part in parts))
    return parts[0]._replace(people=people, probe=sum(part.probe for part in parts))


def fit_task(task: Task) -> Fitted:
    """Estimate the parameters, and then score every response at those estimates."""
    candidate, method, crowd = task
    likelihood = Likelihood(candidate, crowd.trials, crowd.observed, method.seed, crowd.columns)
    everyone = likelihood.everyone
    posterior = None
    left_out = None
    predicted = None
    resampled = None
    if not candidate.free:
        nothing = np.zeros((len(everyone), 0))
        estimates = Estimates(nothing, nothing, nothing, on_bound=nothing > 0, converged=np.ones(len(everyone), bool))
    elif method.name == "hierarchical" and not _always_diverges(likelihood, method.seed):
        posterior = sampling.sample(likelihood, method.draws, method.seed)
        estimates = sampling.estimates(candidate, posterior)
        draws = posterior.people
        efficiency = np.clip(posterior.ess.mean() / draws[..., 0, 0].size, 0.05, 1)
        left_out = leave_out(likelihood, candidate.from_unit(draws), efficiency)
        if left_out.pointwise is not None:
            predicted = arviz_tree.predictive(likelihood, candidate.from_unit(draws), method.seed)
    elif method.name == "hierarchical":  # someone is possible under no group, so nobody has a posterior
        none = np.full((len(everyone), len(candidate.free)), np.nan)
        estimates = Estimates(none, none, none, on_bound=none > 0, converged=np.zeros(len(everyone), bool))
    else:
        estimates, resampled = maximise(
            likelihood, method.name == "pooled", method.starts, method.seed, crowd.resamples
        )

    report = likelihood.report(estimates.value)
    with_fresh_runs = report.pointwise.sum(1)
    if candidate.learner.random:
        fresh = Likelihood(candidate, crowd.trials, crowd.observed, method.seed, crowd.columns, draw=1)
        with_fresh_runs = fresh.report(estimates.value).pointwise.sum(1)
    people = PerPerson(
        estimates,
        report.pointwise,
        report.choices,
        report.rating,
        report.prediction,
        report.attention,
        report.raised,
        with_fresh_runs,
    )
    diverged = ~np.isfinite(report.pointwise).all(1)
    if method.name == "pooled" and candidate.free:  # everyone's parameters are one search's
        diverged[:] = diverged.any()
    people = jax.tree.map(partial(_withheld, diverged), people)
    return Fitted(people, identifiability.probe(likelihood), posterior, left_out, predicted, resampled)


def _always_diverges(likelihood: Likelihood, seed: int) -> bool:
    """Whether there is someone for whom the learner diverges all over its search ranges."""
    candidate = likelihood.candidate
    places = scattered(len(candidate.free), 2 * SETS, seed)
    return bool(np.isinf(likelihood.table(candidate.from_unit(places), likelihood.everyone)).all(1).any())


def _withheld(diverged: Array, values: Array) -> Array:
    """`values` (person, ...) with NaN, or false, for those whose learner diverged."""
    return np.where(diverged, False if values.dtype == bool else np.nan, values.T).T
