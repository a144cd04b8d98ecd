"""Differences in fitted parameters between conditions, with 95% intervals.

People differ, so an interval must come from how much they do, and not from how many trials they had:

- `ml`: the difference between the means of people's own estimates, with Welch's t interval, or the paired one.
- `pooled`: each condition gets one set of parameters, which is fitted again to each resample of its people.
- `hierarchical`: each condition gets a group of its own, and the interval is the posterior's.

The same id in two conditions may be one person or two, and only the user knows which. It is two unless they say so.
"""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from cuewise.comparisons.notices import Notice
from cuewise.comparisons.workbench.fitting import bootstrap
from cuewise.comparisons.workbench.fitting.cohorts import Crowd
from cuewise.comparisons.workbench.fitting.maximum_likelihood import TAIL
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
    reasons: list[str]  # for each parameter, why it can have no interval; empty if it can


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
    fits: Sequence[Fitted],
    people: People,
    method: Method,
    paired: bool | None,
    scheduler: str | None,
    resume: str | os.PathLike | None,
) -> tuple[list[dict[str, Any]], list[Notice]]:
    """A row for each learner, parameter and pair of conditions, and the notices. The options are those of `fit`."""
    fits = [fitted for fitted in fits if fitted.space.free and not fitted.diverged.any()]
    if people.conditions is None or not fits:
        return [], []
    members, notices = _members(people.conditions, people.observed.answered)
    if not members:
        return [], notices
    who = subjects(people, paired)
    crowd = Crowd.from_people(people)
    if method.name == "pooled":
        crowd = crowd._replace(resamples=bootstrap.resamples(who, list(members.values()), method.seed))
    apart = [(fitted.space, crowd.of(each)) for fitted in fits for each in members.values() if method.name != "ml"]
    refits = iter(fit_all(apart, method, scheduler, resume) if apart else [])

    rows = []
    for fitted in fits:
        if method.name == "ml":
            samples = {name: _of_people(fitted, who, each) for name, each in members.items()}
        else:
            samples = {name: _of_group(next(refits), who[each]) for name, each in members.items()}
        for against, name in combinations(members, 2):
            for index, parameter in enumerate(fitted.space.names):
                row = {"learner": fitted.name, "parameter": parameter, "condition": name, "against": against}
                rows.append(row | _difference(samples[name], samples[against], index, method.name))
    return rows, [*notices, *_about_ids(people, paired, method.name), *_withheld(rows)]


def _members(conditions: Array, answered: Array) -> tuple[dict[str, Array], list[Notice]]:
    """The people in each condition that can be contrasted, and why any other cannot."""
    met = [set(names[trials]) for names, trials in zip(conditions, answered, strict=True)]
    if any(len(names) > 1 for names in met):
        text = (
            "the condition changes within a person, who has one set of parameters, so those are not contrasted. If "
            f"learning starts afresh in each condition, add its column to {argument('participant')}"
        )
        return {}, [Notice(text)]
    sizes = Counter(name for names in met for name in names)
    enough = [name for name, size in sizes.items() if size > 1]
    if not 2 <= len(enough) <= MAX_CONDITIONS:
        text = f"contrasts need 2 to {MAX_CONDITIONS} conditions of two people or more, and there are {len(enough)}"
        return {}, [Notice(text)]
    alone = [name for name in sizes if name not in enough]
    notices = [Notice(f"condition {name!r} has one person, so it is not contrasted") for name in alone]
    return {name: np.flatnonzero([name in names for names in met]) for name in enough}, notices


def _about_ids(people: People, paired: bool | None, method: str) -> Iterator[Notice]:
    if paired is None and _ids_recur(people):
        yield Notice(
            f"the same ids occur in several conditions. Are they the same people? They were taken for different ones "
            f"({TESTS[method][0]}). Say which with {argument('paired', True)} or {argument('paired', False)}"
        )
    if people.origin and len(people.origin.subjects[0]) > 1:
        yield Notice(
            "the contrasts take each sequence in a condition for a different person; if a person has several, name "
            f"only their id and the condition in {argument('participant')}"
        )


def _of_people(fitted: Fitted, who: Array, members: Array) -> Sample:
    """From each person's own estimates."""
    values = fitted.estimates.value[members]
    return _sample(fitted, who[members], values, pd.DataFrame(values).mean().to_numpy(), "")


def _of_group(fitted: Fitted, who: Array) -> Sample:
    """From a pooled or hierarchical fit to one condition."""
    not_converged = "a condition's own fit has not converged"
    if fitted.posterior:
        draws = fitted.space.from_unit(np.concatenate(fitted.posterior.draws[:, :, 0]))
        if not fitted.posterior.group_converged:
            return _sample(fitted, who, draws, np.full(draws.shape[1], np.nan), not_converged)
        return _sample(fitted, who, draws, np.median(draws, 0), "")
    reason = "" if fitted.estimates.converged.all() else not_converged
    if len(who) < bootstrap.LEAST_PEOPLE:
        reason = f"a bootstrap needs {bootstrap.LEAST_PEOPLE} people in each condition"
    return _sample(fitted, who, fitted.resampled, fitted.estimates.value[0], reason)


def _sample(fitted: Fitted, who: Array, values: Array, typical: Array, reason: str) -> Sample:
    is_tangled = np.isin(fitted.space.names, fitted.trade_offs.tangled)
    reasons = ["it trades off, or changes nothing" if each else reason for each in is_tangled]
    return Sample(who, values, np.where(is_tangled, np.nan, typical), reasons)


def _difference(one: Sample, other: Sample, index: int, method: str) -> dict[str, Any]:
    """The columns of a contrast in the parameter at `index`."""
    if method == "ml":
        one, other = (_with_estimates(each, index) for each in (one, other))
    is_paired = len(np.intersect1d(one.subjects, other.subjects)) > 1
    low = high = np.nan
    if not (reason := one.reasons[index] or other.reasons[index]):
        low, high = _interval(one, other, index, method, is_paired)
        if not high - low > 1e-9 * abs(one.typical[index]):
            low, high, reason = np.nan, np.nan, "it does not vary, as when it is always on a bound"
    return {
        "n": len(one.subjects),
        "n_against": len(other.subjects),
        "value": one.typical[index],
        "value_against": other.typical[index],
        "difference": one.typical[index] - other.typical[index],
        "low": low,
        "high": high,
        "test": TESTS[method][is_paired],
        "withheld": reason,
    }


def _with_estimates(sample: Sample, index: int) -> Sample:
    """Without the people who lack the measure that the parameter at `index` belongs to."""
    known = ~np.isnan(sample.values[:, index])
    reasons = sample.reasons if known.sum() > 1 else ["under two people in a condition have it"] * len(sample.reasons)
    return Sample(sample.subjects[known], sample.values[known], sample.typical, reasons)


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


def _withheld(rows: list[dict[str, Any]]) -> Iterator[Notice]:
    """One notice for each reason."""
    by_reason: dict[str, dict[str, None]] = {}
    for row in rows:
        if row["withheld"]:
            by_reason.setdefault(row["withheld"], {})[f"{row['learner']}.{row['parameter']}"] = None
    for reason, names in by_reason.items():
        yield Notice(f"a contrast of {', '.join(names)} has no interval, since {reason}")
