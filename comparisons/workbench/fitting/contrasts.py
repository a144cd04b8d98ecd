"""Differences in fitted parameters between conditions, with 95% intervals.

People differ, so an interval must come from how much they do, and not from how many trials they had:

- `ml`: the difference between the means of people's own estimates, with Welch's t interval, or the paired one.
- `pooled`: each condition gets one set of parameters, which is fitted again to each resample of its people.
- `hierarchical`: each condition gets a group of its own, and the interval is the posterior's.

The same id in two conditions may be one person or two, and only the user knows which. It is two unless they say so.
"""

import os
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from cuewise.comparisons.workbench.fitting import bootstrap, identifiability
from cuewise.comparisons.workbench.fitting.candidates import Candidate
from cuewise.comparisons.workbench.fitting.cohorts import Crowd
from cuewise.comparisons.workbench.fitting.hierarchical.sampling import TAIL
from cuewise.comparisons.workbench.fitting.tasks import Fitted, Method, fit_all
from cuewise.generative.errors import InputError, argument
from cuewise.generative.people import People
from cuewise.generative.trials import Array

MAX_CONDITIONS = 12
MAX_DRAWS = 2000  # of each condition, since each is set against all of the other's
TESTS = {  # for different people, and for the same
    "ml": ("Welch's t", "paired t"),
    "pooled": ("unpaired bootstrap", "paired bootstrap"),
    "hierarchical": ("posterior, independent groups",) * 2,
}


class Sample(NamedTuple):
    """What is known of one learner's parameters in one condition."""

    subjects: Array  # (person,)
    values: Array  # (person, resample or draw, parameter)
    typical: Array  # (parameter,)
    doubts: list[str]  # for each parameter, why it can have no interval; empty if it can


def subjects(people: People, paired: bool | None) -> Array:
    """A number for each sequence, which those of one person share if the design is `paired`."""
    if not paired:
        return np.arange(len(people.ids))
    if not _ids_recur(people):
        raise InputError(
            f"{argument('paired', True)} needs the same id in several conditions, and there is none. Name both the "
            f"id's column and the condition's in {argument('participant')}, and the latter in {argument('condition')}"
        )
    assert people.origin
    return np.unique(list(map(repr, people.origin.subjects)), return_inverse=True)[1]


def _ids_recur(people: People) -> bool:
    ids = [tuple(each) for each in people.origin.subjects] if people.origin else []
    return all(ids) and len(set(ids)) < len(ids)


def contrast(
    pairs: Sequence[tuple[Candidate, Fitted]],
    people: People,
    method: Method,
    paired: bool | None,
    scheduler: str | None = None,
    resume: str | os.PathLike | None = None,
) -> tuple[list[dict[str, Any]], list[str]]:
    """A row for each learner, parameter and pair of conditions; and the cautions that go with them."""
    pairs = [(candidate, fitted) for candidate, fitted in pairs if candidate.free and not fitted.diverged.any()]
    if people.conditions is None or not pairs:
        return [], []
    members, cautions = _members(people)
    if not members:
        return [], cautions
    who = subjects(people, paired)
    crowds = {name: Crowd.from_people(people).of(own) for name, own in members.items()}
    if method.name == "pooled":
        counts = bootstrap.resamples(who, list(members.values()), method.seed)
        crowds = {name: crowds[name]._replace(resamples=counts[:, own]) for name, own in members.items()}
    apart = [(candidate, crowd) for candidate, _ in pairs for crowd in crowds.values() if method.name != "ml"]
    refits = iter(fit_all(apart, method, scheduler, resume) if apart else [])

    rows = []
    for candidate, fitted in pairs:
        if method.name == "ml":
            samples = {name: _of_people(candidate, fitted, who, own) for name, own in members.items()}
        else:
            samples = {name: _of_group(candidate, next(refits), who[own]) for name, own in members.items()}
        for against, name in combinations(members, 2):
            named = {"condition": name, "against": against}
            rows += [
                {"learner": candidate.name, "parameter": parameter}
                | named
                | _difference(samples[name], samples[against], index, method.name)
                for index, parameter in enumerate(candidate.names)
            ]
    return rows, [*cautions, *_about_ids(people, paired, method.name), *_withheld(rows)]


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


def _about_ids(people: People, paired: bool | None, method: str) -> list[str]:
    cautions = []
    if paired is None and _ids_recur(people):
        cautions.append(
            f"the same ids occur in several conditions. Are they the same people? They were taken for different ones "
            f"({TESTS[method][0]}). Say which with {argument('paired', True)} or {argument('paired', False)}"
        )
    if people.origin and len(people.origin.subjects[0]) > 1:
        cautions.append(
            "the contrasts take each sequence in a condition for a different person; if a person has several, name "
            f"only their id and the condition in {argument('participant')}"
        )
    return cautions


def _of_people(candidate: Candidate, fitted: Fitted, who: Array, members: Array) -> Sample:
    """From each person's own estimates."""
    values = fitted.people.estimates.value[members]
    return _sample(candidate, fitted, who[members], values, values.mean(0), "")


def _of_group(candidate: Candidate, fitted: Fitted, who: Array) -> Sample:
    """From a pooled or hierarchical fit to one condition."""
    not_converged = "a condition's own fit has not converged"
    if fitted.posterior:
        draws = candidate.from_unit(np.concatenate(fitted.posterior.draws[:, :, 0]))
        doubt = "" if fitted.posterior.group_converged else not_converged
        return _sample(candidate, fitted, who, draws, np.median(draws, 0), doubt)
    found = fitted.people.estimates
    doubt = "" if found.converged.all() else not_converged
    if len(who) < bootstrap.LEAST_PEOPLE:
        doubt = f"a bootstrap needs {bootstrap.LEAST_PEOPLE} people in each condition"
    return _sample(candidate, fitted, who, fitted.resampled, found.value[0], doubt)


def _sample(candidate: Candidate, fitted: Fitted, who: Array, values: Array, typical: Array, doubt: str) -> Sample:
    is_tangled = np.isin(candidate.names, identifiability.find(candidate, fitted.probe).tangled)
    doubts = ["it trades off, or changes nothing" if each else doubt for each in is_tangled]
    return Sample(who, values, np.where(is_tangled, np.nan, typical), doubts)


def _difference(one: Sample, other: Sample, index: int, method: str) -> dict[str, Any]:
    """The columns of a contrast in the parameter at `index`."""
    is_paired = len(np.intersect1d(one.subjects, other.subjects)) > 1
    low = high = np.nan
    if not (doubt := one.doubts[index] or other.doubts[index]):
        low, high = _interval(one, other, index, method, is_paired)
        if not high - low > 1e-9 * abs(one.typical[index]):
            low, high, doubt = np.nan, np.nan, "it does not vary, as when it is always on a bound"
    return {
        "n": len(one.subjects),
        "n_against": len(other.subjects),
        "value": one.typical[index],
        "value_against": other.typical[index],
        "difference": one.typical[index] - other.typical[index],
        "low": low,
        "high": high,
        "test": TESTS[method][is_paired],
        "withheld": doubt,
    }


def _interval(one: Sample, other: Sample, index: int, method: str, is_paired: bool) -> tuple[float, float]:
    first, second = one.values[:, index], other.values[:, index]
    if method == "ml":
        return t_interval(dict(zip(one.subjects, first, strict=True)), dict(zip(other.subjects, second, strict=True)))
    if method == "pooled":
        tail = bootstrap.expanded(TAIL, min(len(one.subjects), len(other.subjects)))
        differences = first - second if is_paired else np.subtract.outer(first, second)
    else:  # every draw against every other, since the two samplers had the same random numbers
        tail = TAIL
        thinning = -(-len(first) // MAX_DRAWS)
        differences = np.subtract.outer(first[::thinning], second[::thinning])
    low, high = np.quantile(differences, [tail, 1 - tail])
    return low, high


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
    """One caution for each reason."""
    by_reason: dict[str, dict[str, None]] = {}
    for row in rows:
        if row["withheld"]:
            by_reason.setdefault(row["withheld"], {})[f"{row['learner']}.{row['parameter']}"] = None
    return [f"a contrast of {', '.join(names)} has no interval, since {why}" for why, names in by_reason.items()]
