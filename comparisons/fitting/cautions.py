"""Everything that should be known before a fit's numbers are used. What holds for several learners is said once."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cuewise.comparisons.fitting import divergence, guessing, identifiability
from cuewise.comparisons.fitting.candidates import GUESSING, Candidate
from cuewise.comparisons.fitting.cohorts import Crowd
from cuewise.comparisons.fitting.hierarchical import sampling
from cuewise.comparisons.fitting.hierarchical.loo import LeftOut, largest_k
from cuewise.comparisons.fitting.hierarchical.refine_grid import MAX_ERROR
from cuewise.comparisons.fitting.tasks import Fitted
from cuewise.generative.errors import InputError, argument
from cuewise.generative.people import People
from cuewise.generative.trials import Array
from cuewise.inference.reference.diagnostics import MAX_RHAT, MIN_ESS

CLEARLY = 3  # standard errors by which people must beat guessing

type Pairs = Sequence[tuple[Candidate, Fitted]]


class Caution(NamedTuple):
    """What is the matter, and with which learner's fit to whom."""

    whose: str
    text: str


def folded(cautions: Iterable[Caution]) -> list[str]:
    """One warning for each text.

    >>> folded([Caution("a", "it is slow"), Caution("b", "it is wrong"), Caution("c", "it is slow")])
    ['a; c: it is slow', 'b: it is wrong']
    """
    by_text: dict[str, list[str]] = {}
    for whose, text in dict.fromkeys(cautions):
        by_text.setdefault(text, []).append(whose)
    return [f"{'; '.join(whose)}: {text}" for text, whose in by_text.items()]


def of_fits(pairs: Pairs, people: People, method: str, seed: int) -> list[str]:
    """The warnings about these learners' fits, the gravest first."""
    found = [caution for pair in pairs for caution in failures(*pair, people, seed)]
    learners = [(candidate, fitted) for candidate, fitted in pairs if candidate.name != GUESSING]
    found += [caution for pair in learners for caution in _of_learner(*pair, people)]
    trade_offs = [text for each, fitted in learners for text in identifiability.find(each, fitted.probe).cautions]
    return [*folded(found), *trade_offs, *_on_bounds(learners, people, method), *_silent(people)]


def failures(candidate: Candidate, fitted: Fitted, people: People, seed: int) -> Iterator[Caution]:
    """Where the computation itself fell short."""
    found = fitted.people.estimates
    crowd = Crowd.from_people(people)
    if fitted.diverged.any():
        advice = divergence.advice(candidate, crowd.of(np.flatnonzero(fitted.diverged)), seed)
        text = f"its predictions grow without limit, so it has diverged and is not ranked. {advice}"
        yield Caution(_whose(candidate, people, fitted.diverged), text)
    if fitted.posterior and fitted.left_out:
        yield from _of_sampling(candidate, fitted.posterior, fitted.left_out, people)
    elif (lost := people.observed.answered.any(1) & ~found.converged & ~fitted.diverged).any():
        text = (
            "the search did not converge, since its best fit was not found again from another start. There may be a "
            f"better one; try more {argument('starts')}"
        )
        yield Caution(_whose(candidate, people, lost), text)
    for person in np.flatnonzero(~fitted.diverged).tolist():  # the learner's own check, which a search may have left
        values = candidate.fixed | dict(zip(candidate.names, found.value[person], strict=True))
        try:
            candidate.learner.check(values, crowd.own_trials(person))
        except InputError as error:
            yield Caution(f"{candidate.name}, at the estimates for participant {people.ids[person]!r}", str(error))
            return


def _of_sampling(
    candidate: Candidate, posterior: sampling.HierarchicalDraws, left_out: LeftOut, people: People
) -> Iterator[Caution]:
    if not posterior.mixed:
        yield Caution(
            candidate.name,
            f"the sampler has not converged, so do not use this fit. R-hat reaches {posterior.rhat.max():.3f} "
            f"(it should be under {MAX_RHAT}), the least ESS is {posterior.least_ess:.0f} (it should be "
            f"{MIN_ESS}), and there are {posterior.diverging.sum()} divergences. "
            f"Raise {argument('draws')}, or fix a parameter with {argument('parameters')}",
        )
    if not posterior.error <= MAX_ERROR:
        yield Caution(
            candidate.name,
            "integrating over people has not converged, so the group's estimates may be off by "
            f"{posterior.error:.2f} of their standard deviations (the aim is {MAX_ERROR}). "
            f"Fix a parameter with {argument('parameters')}",
        )
    if (coarse := posterior.personal_error > MAX_ERROR).any():
        yield Caution(_whose(candidate, people, coarse), "the estimates are rough, as the grid is too coarse for them")
    if high := int(left_out.unreliable.sum()):
        yield Caution(
            f"{candidate.name}, for {high:,} of the responses",
            "LOO is unreliable, since the weights are uneven and Pareto k exceeds "
            f"{largest_k(posterior.diverging.size):.2f}",
        )


def _of_learner(candidate: Candidate, fitted: Fitted, people: People) -> Iterator[Caution]:
    answered = people.observed.answered.any(1)
    for name, raised in fitted.people.raised.items():
        if (raised & answered).any():
            yield Caution(_whose(candidate, people, raised & answered), candidate.learner.cautions[name])
    if candidate.learner.random and not fitted.diverged.any():
        yield Caution(
            candidate.name,
            f"it is random, so its choices were averaged over {candidate.runs} runs. Its log-likelihood is "
            f"{fitted.people.pointwise.sum():.2f} with those, and {fitted.people.with_fresh_runs.sum():.2f} "
            f"with fresh ones; if that difference matters, raise runs with {argument('parameters')}",
        )


def _on_bounds(pairs: Pairs, people: People, method: str) -> Iterator[str]:
    """One warning, which gives the first parameter in full and counts the people for the others."""
    answered = people.observed.answered.any(1)
    found = [
        (candidate.name, parameter, chosen)
        for candidate, fitted in pairs
        for parameter, chosen in zip(candidate.free, fitted.people.estimates.on_bound.T & answered, strict=True)
        if chosen.any()
    ]
    if not found:
        return
    (learner, first, chosen), *rest = found
    text = (
        f"{learner}: {first.name} is on a bound of its search range ({first.from_unit(0):g} to {first.from_unit(1):g})"
    )
    if method != "pooled":
        text += f" for {_name_people(people, chosen)}"
    others: dict[str, list[str]] = {}
    for learner, parameter, chosen in rest:
        others.setdefault(learner, []).append(
            parameter.name if method == "pooled" else f"{parameter.name} ({chosen.sum()})"
        )
    if others:
        text += ". Likewise " + "; ".join(f"{learner}'s {', '.join(names)}" for learner, names in others.items())
    yield text


def _silent(people: People) -> Iterator[str]:
    if (never := ~people.observed.answered.any(1)).any():
        yield f"there are no responses from {_name_people(people, never)}; they add nothing to any score"


def of_reading(ranking: pd.DataFrame, people: People, method: str) -> Iterator[str]:
    """The doubt that is due if the people beat guessing and no learner does, even by the milder criterion.

    People who are only a little better than chance are no cause: a learner that knew their accuracy must have gained
    enough log-likelihood from it to pay for its parameters.
    """
    scores = ranking.set_index("learner")
    learners = scores.drop(GUESSING)
    merit = scores["elpd_loo"] if method == "hierarchical" else -scores["aic"]
    if learners.empty or merit.drop(GUESSING).max() > merit[GUESSING] + 1e-6:
        return
    sets = 1 if method == "pooled" else people.observed.answered.any(1).sum()
    charge = 2 * sets * (learners["parameters"].min() - scores["parameters"][GUESSING])
    if (foresight := guessing.foresight(people)) > np.sqrt(CLEARLY**2 + max(charge, 0)):
        yield (
            f"the table is probably misread. No learner beats guessing, and yet the people do, by {foresight:.1f} "
            "standard errors. Check the cues, the outcomes and the order of the trials in what was read; if they are "
            "right, then these learners, with these parameters, cannot learn this task"
        )


def _whose(candidate: Candidate, people: People, chosen: Array) -> str:
    return f"{candidate.name}, for {_name_people(people, chosen)}"


def _name_people(people: People, chosen: Array) -> str:
    """How many people are `chosen`, and the first few."""
    ids = [people.ids[index] for index in np.flatnonzero(chosen)]
    shown = [*ids[:3], "..."] if len(ids) > 3 else ids
    return f"{len(ids)} of {len(people.ids)} people ({', '.join(shown)})"
