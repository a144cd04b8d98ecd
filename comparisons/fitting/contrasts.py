"""Differences in fitted parameters between conditions, with 95% intervals.

People differ, so an interval must come from how much they do, and not from how many trials they had:

- `ml`: the difference between the means of people's own estimates, with Welch's t interval, or the paired one.
- `pooled`: each condition gets one set of parameters. Each person's pull on it gives a jackknife pseudo-value, and
  those go into the same t interval.
- `hierarchical`: each condition gets a group of its own, and the interval is the posterior's.
"""

import os
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from cuewise.comparisons.fitting import identifiability
from cuewise.comparisons.fitting.candidates import Candidate
from cuewise.comparisons.fitting.hierarchical.sampling import TAIL
from cuewise.comparisons.fitting.likelihood import Likelihood
from cuewise.comparisons.fitting.maximum_likelihood import Estimates
from cuewise.comparisons.fitting.tasks import Fitted, Method, fit_all
from cuewise.generative.errors import argument
from cuewise.generative.people import People, only
from cuewise.generative.trials import Array

MAX_CONDITIONS = 12
STEP = 1e-4  # along a search range, over which the curvature is measured


class Sample(NamedTuple):
    """What is known of one learner's parameters in one condition."""

    values: Array  # (person or draw, parameter); NaN where it cannot be vouched for
    typical: Array  # (parameter,)


def contrast(
    pairs: Sequence[tuple[Candidate, Fitted]],
    people: People,
    method: Method,
    scheduler: str | None,
    resume: str | os.PathLike | None,
) -> tuple[list[dict[str, Any]], list[str]]:
    """A row for each learner, parameter and pair of conditions; and the cautions that go with them."""
    pairs = [(candidate, fitted) for candidate, fitted in pairs if candidate.free]
    if people.conditions is None or people.origin is None or not pairs:
        return [], []
    members, cautions = _members(people)
    subjects = {name: [tuple(people.origin.subjects[each]) for each in own] for name, own in members.items()}
    if members and len(people.origin.subjects[0]) > 1:
        cautions.append(
            "the contrasts take each sequence for a different person; if a person has several, name only their id "
            f"and the condition in {argument('participant')}"
        )
    crowds = {name: only(people, own) for name, own in members.items()}
    apart = [(candidate, crowd) for candidate, _ in pairs for crowd in crowds.values() if method.name != "ml"]
    refits = iter(fit_all(apart, method, scheduler, resume) if apart else [])

    rows = []
    for candidate, fitted in pairs:
        samples = {}
        for name, own in members.items():
            if method.name == "ml":
                values = fitted.people.estimates.value[own]
                samples[name] = _without_tangled(Sample(values, values.mean(0)), candidate, fitted)
            else:
                refit = next(refits)
                samples[name] = _without_tangled(_of_group(candidate, refit, crowds[name], method), candidate, refit)
        for against, name in combinations(members, 2):
            one, other = samples[name], samples[against]
            for index, parameter in enumerate(candidate.names):
                if method.name == "hierarchical":
                    low, high = np.quantile(one.values[:, index] - other.values[:, index], [TAIL, 1 - TAIL])
                else:
                    low, high = t_interval(
                        dict(zip(subjects[name], one.values[:, index], strict=True)),
                        dict(zip(subjects[against], other.values[:, index], strict=True)),
                    )
                rows.append(
                    {"learner": candidate.name, "parameter": parameter, "condition": name, "against": against}
                    | {"n": len(members[name]), "n_against": len(members[against])}
                    | {"value": one.typical[index], "value_against": other.typical[index]}
                    | {"difference": one.typical[index] - other.typical[index], "low": low, "high": high}
                )
    return rows, cautions + _withheld(rows)


def _members(people: People) -> tuple[dict[str, Array], list[str]]:
    """The people in each condition that can be contrasted, and why any other cannot."""
    assert people.conditions is not None
    met = [set(own[answered]) for own, answered in zip(people.conditions, people.observed.answered, strict=True)]
    if any(len(own) > 1 for own in met):
        return {}, [
            "the condition changes within a person, who has one set of parameters, so those are not contrasted. If "
            f"learning starts afresh in each condition, add its column to {argument('participant')}"
        ]
    sizes = Counter(name for own in met for name in own)
    enough = [name for name, size in sizes.items() if size > 1]
    if not 2 <= len(enough) <= MAX_CONDITIONS:
        return {}, [
            f"contrasts need 2 to {MAX_CONDITIONS} conditions of two people or more, and there are {len(enough)}"
        ]
    cautions = [f"condition {name!r} has one person, so it is not contrasted" for name in sizes if name not in enough]
    return {name: np.flatnonzero([name in own for own in met]) for name in enough}, cautions


def _of_group(candidate: Candidate, fitted: Fitted, crowd: People, method: Method) -> Sample:
    """From a pooled or hierarchical fit to one condition."""
    if fitted.posterior:
        draws = candidate.from_unit(np.concatenate(fitted.posterior.draws[:, :, 0]))
        return Sample(draws if fitted.posterior.group_converged else draws * np.nan, np.median(draws, 0))
    found = fitted.people.estimates
    values = _pseudo_values(Likelihood(candidate, crowd.trials, crowd.observed, method.seed), found)
    return Sample(values if found.converged.all() else values * np.nan, found.value[0])


def _pseudo_values(likelihood: Likelihood, found: Estimates) -> Array:
    """The jackknife's, with one Newton step in place of each refit. Their mean is the pooled estimate."""
    candidate = likelihood.candidate
    people = likelihood.everyone
    top = np.array([each.to_unit(value) for each, value in zip(candidate.free, found.value[0], strict=True)])
    inside = ~found.on_bound[0]

    def local(position: Array) -> Any:
        return likelihood.local(candidate.from_unit, np.tile(position, (len(people), 1)), people)

    _, pulls, information = local(top)
    curvature = information.sum(0)
    if candidate.smooth:  # the curvature that the learner expects is wrong by as much as it misfits these people
        shifts = STEP * np.eye(len(top)) * inside
        curvature = np.array([(local(top - each).gradient - local(top + each).gradient).sum(0) for each in shifts])
        curvature /= 2 * STEP
    moves = (pulls - pulls.mean(0)) * inside @ np.linalg.pinv(curvature * inside * inside[:, None], 1e-7)
    stretch = (candidate.from_unit(top + STEP) - candidate.from_unit(top - STEP)) / (2 * STEP)
    return np.where(inside, found.value[0] + moves * stretch * len(people) ** 2 / (len(people) - 1), np.nan)


def _without_tangled(sample: Sample, candidate: Candidate, fitted: Fitted) -> Sample:
    is_tangled = np.isin(candidate.names, identifiability.find(candidate, fitted.probe).tangled)
    return Sample(*(np.where(is_tangled, np.nan, part) for part in sample))


def t_interval(one: dict[Any, float], other: dict[Any, float]) -> tuple[float, float]:
    """For the difference between two means of values by person: Welch's if nobody is in both, paired if all are."""
    samples = [np.array(list(each.values())) for each in (one, other)]
    errors = [each.var(ddof=1) / len(each) for each in samples]
    variance = sum(errors)
    if not variance > 1e-24:  # as when everyone is on a bound
        return np.nan, np.nan
    freedom = variance**2 / sum(error**2 / (len(each) - 1) for error, each in zip(errors, samples, strict=True))
    if len(both := [person for person in one if person in other]) > 1:
        covariance = np.cov([one[each] for each in both], [other[each] for each in both])[0, 1]
        variance -= 2 * len(both) * covariance / (len(one) * len(other))
        freedom = min(len(one), len(other)) - 1
    reach = stats.t.isf(TAIL, freedom) * np.sqrt(variance) if variance > 0 else np.nan
    difference = samples[0].mean() - samples[1].mean()
    return difference - reach, difference + reach


def _withheld(rows: list[dict[str, Any]]) -> list[str]:
    return [
        f"{row['learner']}: a contrast of {row['parameter']} has no interval, since in one of the conditions it is on "
        "a bound or trades off, or the fit did not converge"
        for row in rows
        if np.isnan(row["low"])
    ]
