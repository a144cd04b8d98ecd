"""Which of a design's effects the people show, and which each fitted learner does.

A claim is measured in each person, on the trials that they answered, and in the same way in each learner's fit to
that person. It is shown if its mean passes the margin and its 95% interval over people lies above 0. A rating counts
as a share of its scale.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from scipy import stats

from cuewise.comparisons.verdicts.rules import MARGIN
from cuewise.comparisons.workbench.fitting import averages
from cuewise.comparisons.workbench.fitting.maximum_likelihood import TAIL
from cuewise.generative.designs.design import Design
from cuewise.generative.designs.effects import Claim, Term, terms_of
from cuewise.generative.errors import InputError
from cuewise.generative.people import People
from cuewise.generative.trials import Array, Schedule


def measure(people: People, data: xr.Dataset) -> list[dict[str, Any]]:
    """A row for each claim and each source, the people first. A claim that two people were not tested on has none."""
    if people.design is None or not people.design.effects:
        return []
    values = _responses(people, data)
    schedules = _in_design(people, people.design)
    rows = []
    for effect in people.design.effects:
        for claim in effect.claims:
            groups = _by_group(claim, schedules, values)
            counts = [each.shape[1] for each in groups]
            if min(counts) < 2:
                continue
            sizes = np.sum([each.mean(1) for each in groups], 0)
            errors = np.sqrt(sum(each.var(1, ddof=1) / each.shape[1] for each in groups))
            shown = (sizes > MARGIN) & (sizes > stats.t.isf(TAIL, min(counts) - 1) * errors)
            rows += [
                {"effect": effect.name, "claim": claim.text, "source": source}
                | {"size": size, "se": error, "n": sum(counts), "shown": is_shown}
                for source, size, error, is_shown in zip(averages.sources(data), sizes, errors, shown, strict=True)
            ]
    return rows


def _responses(people: People, data: xr.Dataset) -> Array:
    """How strongly each outcome was chosen or rated (source, person, trial, outcome); NaN where it was neither."""
    outcomes = data.sizes["outcome"]
    values = np.where(people.responses[..., None] >= 0, averages.shares(data)[..., :outcomes], np.nan)
    if people.ratings:
        low, high = people.ratings.span
        ratings = np.concatenate([data["rating"].values[None], data["expected_rating"].values])
        is_rated = ~np.isnan(ratings[0, ..., None]) & (people.ratings.outcome[..., None] == np.arange(outcomes))
        values = np.where(is_rated & np.isnan(values), (ratings[..., None] - low) / (high - low), values)
    return values


def _in_design(people: People, design: Design) -> list[Schedule]:
    """Each person's schedule with the design's names for its stages and its group; no group, if that is unclear.

    A person's group is the one that their condition names, or else the only one that has all their kinds of trial.
    """

    def kinds(schedule: Schedule) -> list[bytes]:
        columns = [schedule.cues.index(name) for name in design.cues]
        return [row.tobytes() for row in np.c_[schedule.trials.cues[:, columns], schedule.trials.feedback]]

    listed = {each.group: list(zip(each.stages, kinds(each), strict=True)) for each in design.schedules("listed")}
    stage_of = {kind: stage for pairs in listed.values() for stage, kind in pairs}
    named = []
    for person, schedule in enumerate(people.schedules):
        stages = schedule.stages
        if not set(stages) <= {stage for pairs in listed.values() for stage, _ in pairs}:  # the table has none
            stages = tuple(stage_of[kind] for kind in kinds(schedule))
        met = set(zip(stages, kinds(schedule), strict=True))
        groups = [group for group, pairs in listed.items() if met <= set(pairs)]
        if people.conditions is not None and people.conditions[person, 0] in groups:
            groups = [people.conditions[person, 0]]
        named.append(replace(schedule, stages=stages, group=groups[0] if len(groups) == 1 else ""))
    return named


def _by_group(claim: Claim, schedules: list[Schedule], values: Array) -> list[Array]:
    """Each group's part in the claim (source, person), for those who answered on all of its terms."""
    parts: dict[str, Array] = {}
    for sign, terms in ((1, claim.left), (-1, claim.right)):
        for weight, term in terms_of(terms):
            means = [_mean(term, each, values[:, person, : len(each)]) for person, each in enumerate(schedules)]
            parts[term.group] = parts.get(term.group, 0) + sign * weight * np.stack(means, 1)
    return [part[:, ~np.isnan(part[0])] for part in parts.values()]


def _mean(term: Term, schedule: Schedule, values: Array) -> Array:
    """One term's mean (source,) over the trials that a person answered."""
    try:
        (weights,) = term.weights([schedule])
    except InputError:  # they are in another group, or left before these trials
        return np.full(len(values), np.nan)
    scores = np.where(weights > 0, values, 0) + np.where(weights < 0, 1 - values, 0)
    scores = scores.sum(-1)[:, weights.any(1)]
    answered = ~np.isnan(scores[0])
    return scores[:, answered].mean(1) if answered.any() else np.full(len(values), np.nan)
