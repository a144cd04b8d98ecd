"""Everything that should be known before a fit's numbers are used. What holds for several learners is said once."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from cuewise.comparisons.notices import Notice
from cuewise.comparisons.workbench.fitting import divergence, guessing, links
from cuewise.comparisons.workbench.fitting.candidates import GUESSING, runs_averaged
from cuewise.comparisons.workbench.fitting.cohorts import Crowd
from cuewise.comparisons.workbench.fitting.hierarchical.integration import MAX_ERROR, MAX_PERSONAL_ERROR
from cuewise.comparisons.workbench.fitting.hierarchical.loo import LeftOut, largest_k
from cuewise.comparisons.workbench.fitting.hierarchical.sampling import HierarchicalDraws
from cuewise.comparisons.workbench.fitting.tasks import Fitted
from cuewise.generative.designs.notation import first_few
from cuewise.generative.errors import InputError, argument
from cuewise.generative.people import People
from cuewise.generative.trials import Array
from cuewise.inference.reference.diagnostics import MAX_RHAT, MIN_ESS

CLEARLY = 3  # standard errors by which people must beat guessing


def of_fits(fits: Sequence[Fitted], people: People, method: str, seed: int) -> Iterator[Notice]:
    """The notices about these fits to `people`, the gravest first."""
    for fitted in fits:
        yield from failures(fitted, people, seed)
    learners = [fitted for fitted in fits if fitted.name != GUESSING]
    for fitted in learners:
        yield from _of_learner(fitted, people)
    for fitted in learners:
        yield from fitted.trade_offs.notices
    yield from links.notices([fitted.space.learner for fitted in learners], people.measures)
    yield from _on_bounds(learners, people, method)
    if (never := ~people.observed.answered.any(1)).any():
        yield Notice(f"there are no responses from {_name_people(people, never)}; they add nothing to any score")


def failures(fitted: Fitted, people: People, seed: int) -> Iterator[Notice]:
    """Where the computation itself fell short."""
    space = fitted.space
    crowd = Crowd.from_people(people)
    if fitted.diverged.any():
        advice = divergence.advice(space, crowd.of(np.flatnonzero(fitted.diverged)), seed)
        text = f"its predictions grow without limit, so it has diverged and is not ranked. {advice}"
        yield Notice(text, where=_whose(fitted.name, people, fitted.diverged))
    if fitted.posterior and fitted.left_out:
        yield from _of_sampling(fitted.name, fitted.posterior, fitted.left_out, people)
    elif (lost := people.observed.answered.any(1) & ~fitted.estimates.converged & ~fitted.diverged).any():
        text = (
            "the search did not converge, since its best fit was not found again from another start. There may be a "
            f"better one; try more {argument('starts')}"
        )
        yield Notice(text, where=_whose(fitted.name, people, lost))
    for person in np.flatnonzero(~fitted.diverged).tolist():  # the learner's own check, which a search may have left
        values = space.fixed | dict(zip(space.names, fitted.estimates.value[person], strict=True))
        try:
            space.learner.check(values, crowd.own_trials(person))
        except InputError as error:
            yield Notice(str(error), where=f"{fitted.name}, at the estimates for participant {people.ids[person]!r}")
            return


def _of_sampling(name: str, posterior: HierarchicalDraws, left_out: LeftOut, people: People) -> Iterator[Notice]:
    if not posterior.mixed:
        yield Notice(
            "the sampler has not converged, so do not use this fit. The group's estimates are withheld. "
            f"R-hat reaches {posterior.rhat.max():.3f} (it should be under {MAX_RHAT}), "
            f"the least ESS is {posterior.least_ess:.0f} (it should be {MIN_ESS}), "
            f"and there are {posterior.diverging.sum()} divergences. "
            f"Raise {argument('draws')}, or fix a parameter with {argument('parameters')}",
            where=name,
        )
    if not posterior.error <= MAX_ERROR:
        yield Notice(
            "integrating over people has not converged, so do not use this fit. The group's estimates are withheld, "
            f"as they may be off by {posterior.error:.2f} of their standard deviations (the aim is {MAX_ERROR}). "
            f"Narrow a range with {argument('search')}, or fix a parameter with {argument('parameters')}",
            where=name,
        )
    if (rough := posterior.personal_error > MAX_PERSONAL_ERROR).any():
        text = "the estimates are rough, as the likelihood has peaks that are too narrow to integrate over"
        yield Notice(text, where=_whose(name, people, rough))
    if high := int(left_out.unreliable.sum()):
        yield Notice(
            "LOO is unreliable, since the weights are uneven and Pareto k exceeds "
            f"{largest_k(posterior.diverging.size):.2f}",
            where=f"{name}, for {high:,} of the responses",
        )


def _of_learner(fitted: Fitted, people: People) -> Iterator[Notice]:
    answered = people.observed.answered.any(1)
    for name, raised in fitted.report.raised.items():
        if (raised & answered).any():
            yield Notice(fitted.space.learner.cautions[name], where=_whose(fitted.name, people, raised & answered))
    if fitted.space.learner.random and not fitted.diverged.any():
        yield Notice(
            f"it is random, so its choices were averaged over {runs_averaged(fitted.space)} runs. Its "
            f"log-likelihood is {fitted.report.pointwise.sum():.2f} with those, and {fitted.with_fresh_runs.sum():.2f} "
            f"with fresh ones; if that difference matters, raise runs with {argument('parameters')}",
            where=fitted.name,
        )


def _on_bounds(fits: Sequence[Fitted], people: People, method: str) -> Iterator[Notice]:
    """One warning, which gives the first parameter in full and counts the people for the others."""
    answered = people.observed.answered.any(1)
    on_bound = [
        (fitted.name, parameter, chosen)
        for fitted in fits
        for parameter, chosen in zip(fitted.space.free, fitted.estimates.on_bound.T & answered, strict=True)
        if chosen.any()
    ]
    if not on_bound:
        return
    (learner, first, chosen), *rest = on_bound
    ends = f"{first.from_unit(0):g} to {first.from_unit(1):g}"
    text = f"{learner}: {first.name} is on a bound of its search range ({ends})"
    if method != "pooled":
        text += f" for {_name_people(people, chosen)}"
    others: dict[str, list[str]] = {}
    for learner, parameter, chosen in rest:
        count = "" if method == "pooled" else f" ({chosen.sum()})"
        others.setdefault(learner, []).append(parameter.name + count)
    if others:
        text += ". Likewise " + "; ".join(f"{learner}'s {', '.join(names)}" for learner, names in others.items())
    yield Notice(text)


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


def _whose(learner: str, people: People, chosen: Array) -> str:
    return f"{learner}, for {_name_people(people, chosen)}"


def _name_people(people: People, chosen: Array) -> str:
    """How many people are `chosen`, and the first few."""
    ids = [people.ids[index] for index in np.flatnonzero(chosen)]
    return f"{len(ids)} of {len(people.ids)} people ({first_few(ids, 3)})"
