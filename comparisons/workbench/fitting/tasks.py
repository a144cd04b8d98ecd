"""Fitting many learners to many people, as tasks that can run anywhere and in any order."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from cuewise.comparisons.parallel.tasks import run_tasks
from cuewise.comparisons.space import ParameterSpace
from cuewise.comparisons.workbench.fitting import identifiability, links
from cuewise.comparisons.workbench.fitting.cohorts import Crowd
from cuewise.comparisons.workbench.fitting.hierarchical import arviz_tree, sampling
from cuewise.comparisons.workbench.fitting.hierarchical.loo import LeftOut, leave_out
from cuewise.comparisons.workbench.fitting.likelihood import SETS, Likelihood
from cuewise.comparisons.workbench.fitting.maximum_likelihood import Estimates, maximise
from cuewise.comparisons.workbench.fitting.one_person import Report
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
            return {"method": self.name, "draws": self.draws, "integration": "adaptive importance sampling"}
        return {"method": self.name, "starts": self.starts}


class Fitted(NamedTuple):
    """One learner's fit. For a person whose learner diverged, it holds NaN."""

    space: ParameterSpace
    trade_offs: identifiability.TradeOffs
    estimates: Estimates
    report: Report  # at the estimates, with an axis for people
    with_fresh_runs: Array  # (person,) a random learner's log-likelihood, from runs that it was not fitted with
    resampled: Array | None = None  # (resample, parameter) a pooled fit's estimates for the crowd's resamples
    posterior: sampling.HierarchicalDraws | None = None  # of a hierarchical fit, as are the next two
    left_out: LeftOut | None = None
    predicted: dict[str, Array] | None = None

    @property
    def name(self) -> str:
        return self.space.name

    @property
    def diverged(self) -> Array:
        """For each person, whether the learner diverged, and so has no fit."""
        return np.isnan(self.report.pointwise).any(1)


def fit_all(
    pairs: Sequence[tuple[ParameterSpace, Crowd]],
    method: Method,
    scheduler: str | None,
    resume: str | os.PathLike | None,
) -> list[Fitted]:
    """Each learner, fitted to its crowd. Only people who are fitted one by one can be split among tasks."""
    batches = []
    for space, crowd in pairs:
        everyone = np.arange(len(crowd.columns))
        for person in everyone.tolist():
            space.learner.check(space.defaults, crowd.own_trials(person))
        if method.name == "hierarchical" and space.free:
            _check_hierarchy(space, crowd, method)
        size = PEOPLE_PER_TASK if method.name == "ml" or not space.free else len(everyone)
        batches.append([(space, crowd.of(everyone[start : start + size])) for start in everyone[::size]])
    tasks = [task for batch in batches for task in batch]
    advice = f"fit fewer learners, or fix a parameter with {argument('parameters')}"
    options: dict[str, Any] = {"scheduler": scheduler, "resume": resume, "advice": advice}
    done = iter(run_tasks(partial(_fit_task, method), tasks, label="fitting", even=False, **options))
    return [_join(space, [next(done) for _ in batch]) for (space, _), batch in zip(pairs, batches, strict=True)]


def _check_hierarchy(space: ParameterSpace, crowd: Crowd, method: Method) -> None:
    if crowd.observed.answered.any(1).sum() < 2:
        raise InputError(f"a hierarchical fit needs responses from at least two people; use {argument('method', 'ml')}")
    size = CHAINS * method.draws * len(crowd.columns) * len(space.free)
    if size > (most := limits.room(1, MEMORY_SHARE)):
        raise InputError(
            f"the posterior would hold {size:,} numbers, and the limit is {most:,}; lower {argument('draws')}"
        )


def _join(space: ParameterSpace, parts: list[tuple]) -> Fitted:
    by_person, information, of_group = zip(*parts, strict=True)
    joined = jax.tree.map(lambda *each: np.concatenate(each), *by_person)
    return Fitted(space, identifiability.find(space, sum(information)), *joined, **of_group[0])


def _fit_task(method: Method, task: tuple[ParameterSpace, Crowd]) -> tuple[tuple, Array, dict[str, Any]]:
    """The fields of `Fitted` that are by person, the information that shows trade-offs, and the other fields."""
    space, crowd = task
    likelihood = Likelihood(space, crowd, method.seed)
    estimates, of_group = _estimate(likelihood, method, crowd.resamples)
    report = fresh = likelihood.report(estimates.value)
    if space.learner.random:
        fresh = Likelihood(space, crowd, method.seed, draw=1).report(estimates.value)
    if method.name == "ml":  # someone whose eyes could not be tracked, say, has no parameters for gaze
        lacks = links.unmeasured(space.names, crowd.observed)
        value, low, high = (np.where(lacks, np.nan, each) for each in estimates[:3])
        estimates = Estimates(value, low, high, estimates.on_bound & ~lacks, estimates.converged)
    diverged = ~np.isfinite(report.pointwise).all(1)
    if method.name == "pooled" and space.free:  # everyone's parameters are one search's
        diverged[:] = diverged.any()
    by_person = jax.tree.map(partial(_withheld, diverged), (estimates, report, fresh.pointwise.sum(1)))
    return by_person, identifiability.probe(likelihood), of_group


def _estimate(likelihood: Likelihood, method: Method, resamples: Array | None) -> tuple[Estimates, dict[str, Any]]:
    """Everyone's estimates, and the fields of `Fitted` that this method adds."""
    space = likelihood.space
    if space.free and method.name != "hierarchical":
        estimates, resampled = maximise(likelihood, method.name == "pooled", method.starts, method.seed, resamples)
        return estimates, {"resampled": resampled}
    # If someone is possible under no group, then nobody has a posterior.
    if not space.free or _always_diverges(likelihood, method.seed):
        none = np.full((len(likelihood.everyone), len(space.free)), np.nan)
        return Estimates(none, none, none, on_bound=none > 0, converged=np.full(len(none), not space.free)), {}

    posterior = sampling.sample(likelihood, method.draws, method.seed)
    draws = space.from_unit(posterior.people)
    left_out = leave_out(likelihood, draws, efficiency=np.clip(posterior.ess.mean() / draws[..., 0, 0].size, 0.05, 1))
    predicted = None if left_out.pointwise is None else arviz_tree.predictive(likelihood, draws, method.seed)
    of_group = {"posterior": posterior, "left_out": left_out, "predicted": predicted}
    return sampling.estimates(space, posterior), of_group


def _always_diverges(likelihood: Likelihood, seed: int) -> bool:
    """Whether there is someone for whom the learner diverges all over its search ranges."""
    space = likelihood.space
    points = scattered(len(space.free), 2 * SETS, seed)
    return bool(np.isinf(likelihood.table(space.from_unit(points), likelihood.everyone)).all(1).any())


def _withheld(diverged: Array, values: Array) -> Array:
    """`values` (person, ...) with NaN, or false, for those whose learner diverged."""
    return np.where(diverged, False if values.dtype == bool else np.nan, values.T).T
