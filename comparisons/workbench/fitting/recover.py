"""`recover`: parameter recovery and model recovery (Wilson & Collins, 2019, eLife).

Before an experiment is run, they show whether it could tell parameters, and learners, apart. Each learner simulates
some people, with parameters drawn at random. Every learner is then fitted to all of them.
"""

import os
from collections.abc import Mapping, Sequence
from itertools import batched
from typing import Any

import pandas as pd
import xarray as xr

from cuewise.comparisons.notices import about_fast_paths
from cuewise.comparisons.reports.result import design_inputs
from cuewise.comparisons.space import ParameterSpace, Ranges
from cuewise.comparisons.workbench.fitting import fit_notices, guessing, model_comparison, simulated_people
from cuewise.comparisons.workbench.fitting.candidates import GUESSING, candidate_inputs, candidates, with_ranges
from cuewise.comparisons.workbench.fitting.cohorts import Crowd
from cuewise.comparisons.workbench.fitting.recovery_result import CRITERIA, Recovery, confusion_table, recovery_table
from cuewise.comparisons.workbench.fitting.responses import INTERCEPT, SD, SLOPE
from cuewise.comparisons.workbench.fitting.tasks import Method, fit_all
from cuewise.generative import limits
from cuewise.generative.designs.design import Design
from cuewise.generative.errors import InputError, argument, unknown
from cuewise.generative.measures import as_texts, read_links
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.people import People, scored_on
from cuewise.generative.provenance import records_call
from cuewise.generative.readers.layout import names_in, read_range
from cuewise.generative.readers.load_design import DesignSource, load_design
from cuewise.generative.seeds import DEFAULT_SEED
from cuewise.inference.learner import Learner
from cuewise.inference.registry import DEFAULT_LEARNER

PEOPLE = Parameter("people", 100, "how many people each learner simulates", "[3, 100000]")


@records_call
def recover(
    design: DesignSource,
    learner: str | Learner | Sequence[str | Learner] = DEFAULT_LEARNER,
    *,
    people: int = 100,
    vary: Ranges | None = None,
    method: str = "ml",
    parameters: Values | None = None,
    search: Ranges | None = None,
    lapse: bool = False,
    scale_responses: bool = False,
    score: str | Sequence[str] = (),
    rating_range: tuple[float, float] | None = None,
    rated: str | None = None,
    rating_stages: str | Sequence[str] = (),
    measure: str | Sequence[str] | Mapping[str, str] = (),
    starts: int | None = None,
    draws: int | None = None,
    order: str = "shuffled",
    seed: int = DEFAULT_SEED,
    scheduler: str | None = None,
    resume: str | os.PathLike | None = None,
) -> Recovery:
    """Simulate people from each learner, and fit every learner to them all.

    Args:
        design: The name of a built-in design, a `.toml` file, a table of trials, or a `Design`.
        learner: A built-in name, "FILE.py:NAME" or a `Learner`; or a list of them.
        people: How many people each learner simulates.
        vary: Where true parameters are drawn, as {name: (low, high)}. By default, from their search ranges.
        method: "ml" fits each person alone, and "hierarchical" as a member of a group.
        parameters: Values to fix, both in simulating and in fitting, by NAME or by LEARNER.NAME.
        search: Other search ranges, as {name: (low, high)}.
        lapse: Whether also to fit the share of responses that are pure guesses.
        scale_responses: Whether also to fit a `response_scale` for learners that have none.
        score: The stages whose responses count; by default, all.
        rating_range: The (low, high) ends of a scale on which people give ratings, in place of choices.
        rated: With several outcomes, the one that they rate.
        rating_stages: The stages in which they rate; by default, all. In the others they choose.
        measure: What else is measured on each trial, as in "gaze=attention-share:A", or several of those.
        starts: The fewest places that a search starts from: 64, or 8 for a random learner. Not for a hierarchy.
        draws: The draws in each chain of a hierarchical fit (default 1,000).
        order: "shuffled" gives each person their own order of trials; "listed" keeps the design's.
        seed: Fixes the orders, the true parameters, the responses and the fits.
        scheduler: The address of a dask scheduler. By default, the work is done in this process.
        resume: A folder in which finished tasks are kept, so that an interrupted call can go on from them.

    Returns:
        How well each parameter was found, and how often each learner best explained each learner's people.

    Raises:
        InputError: If the design cannot be read, an option is not valid, or a learner blows up.
    """
    if method not in CRITERIA:
        raise unknown("method of recovery", method, CRITERIA)
    design = load_design(design)
    count = int(PEOPLE.read(people))
    how = Method.read(method, starts, draws, seed)
    longest = max(map(len, design.schedules(order, seed)))
    # Every learner is fitted to every learner's people.
    sequences = count * len(learner if isinstance(learner, list | tuple) else [learner]) ** 2
    limits.check_sizes([longest] * sequences, len(design.cues), len(design.outcomes), argument("people"))
    recruits = _asked(simulated_people.recruit(design, count, order, seed), design, rating_range, rated, rating_stages)
    recruits = scored_on(simulated_people.measured(recruits, read_links(measure)), names_in(score))
    chosen = candidates(
        learner, parameters, search=search, lapse=lapse, scale_responses=scale_responses, people=recruits
    )
    true_spaces = _true_spaces(chosen, {**_usual_links(chosen, recruits, search), **(vary or {})})
    simulated = [simulated_people.respond(space, recruits, seed, number) for number, space in enumerate(true_spaces)]
    rivals = chosen + guessing.to_fit(recruits)
    pairs = [(space, Crowd.from_people(sample)) for _, sample in simulated for space in rivals]
    every_fit = fit_all(pairs, how, scheduler, resume)

    recovered = []
    confusions = []
    notices = []
    for space, (truth, sample), fits in zip(chosen, simulated, batched(every_fit, len(rivals)), strict=True):
        scores = model_comparison.score(fits, sample, method)
        own_fit = scores[["estimate", "low", "high", "on_bound", "fitted", "tangled"]].sel(learner=[space.name])
        true = pd.DataFrame(truth, columns=list(space.names)).reindex(columns=own_fit["parameter"].values)
        recovered.append(own_fit.assign(true=(own_fit["estimate"].dims, true.to_numpy(float)[None])))
        confusions.append(_shares_best_explained(scores, method))
        failures = (notice for fitted in fits for notice in fit_notices.failures(fitted, sample, seed))
        notices += [notice._replace(where=f"{notice.where} ({sample.name})") for notice in failures]
    data = xr.concat(recovered, "learner")
    data["confusion"] = xr.concat(confusions, "true_learner").assign_coords(true_learner=data["learner"].values)

    inputs = design_inputs(design) | {"people": count, "order": order, **how.inputs(), **candidate_inputs(chosen)}
    inputs |= {"score": names_in(score), "rated": rated, "rating_stages": names_in(rating_stages)}
    inputs["rating_range"] = read_range(rating_range)
    inputs["measure"] = as_texts(measure)
    inputs["true_ranges"] = candidate_inputs(true_spaces)["fitted"]
    results = {
        "recovery": recovery_table(data).to_dict("records"),
        "confusion": confusion_table(data, method).to_dict("index"),
    }
    notices += [notice for fitted in every_fit for notice in fitted.trade_offs.notices]
    notices += about_fast_paths(*(each.learner for each in chosen))
    return Recovery.build(inputs, seed, data, results, notices, learners=[each.learner for each in chosen])


def _asked(people: People, design: Design, ends: Any, rated: str | None, stages: str | Sequence[str]) -> People:
    """The people, asked for ratings if there is a scale."""
    if scale := read_range(ends):
        return simulated_people.asked_to_rate(people, scale, rated, names_in(stages))
    if rated or stages or (design.layout or {}).get("rating"):
        raise InputError(
            f"to simulate ratings, give the ends of their scale with {argument('rating_range', in_layout=False)}"
        )
    return people


def _usual_links(chosen: list[ParameterSpace], people: People, search: Ranges | None) -> Ranges:
    """True ranges for people who use the scale as intended. Most of the search ranges would put them off its ends."""
    usual = {}
    if people.ratings:
        low, high = people.ratings.span
        width = high - low
        usual = {INTERCEPT: (low, low + width / 4), SLOPE: (width / 2, width), SD: (width / 20, width / 5)}
    for link in people.measures:
        usual[f"{link.name}_intercept"] = (-0.05, 0.05) if link.is_share else (0, 0.25)
        usual |= {f"{link.name}_slope": (0.5, 1), f"{link.name}_sd": (0.05, 0.2)}
    searched = {name.rpartition(".")[2] for name in search or {}}
    free = {name for each in chosen for name in each.names}
    return {name: ends for name, ends in usual.items() if name in free - searched}


def _true_spaces(chosen: list[ParameterSpace], vary: Ranges | None) -> list[ParameterSpace]:
    """The spaces, with the ranges of the true parameters in place of their search ranges."""
    true_spaces = with_ranges(chosen, vary)
    for true_space, space in zip(true_spaces, chosen, strict=True):
        for true, searched in zip(true_space.free, space.free, strict=True):
            low, high = true.search or (0, 0)
            least, most = searched.search or (0, 0)
            if low < least or high > most:
                raise InputError(
                    f"{argument('vary')} {true.name} leaves its search range, {least:g} to {most:g}; "
                    f"widen that with {argument('search')}"
                )
    return true_spaces


def _shares_best_explained(scores: xr.Dataset, method: str) -> xr.DataArray:
    """The share (criterion, fitted learner) of people whom each learner explains best."""
    names = [*scores["learner"].values, GUESSING]
    tables = model_comparison.criteria(scores, method)
    shares = [[(model_comparison.winners(*each) == name).mean() for name in names] for each in tables.items()]
    return xr.DataArray(shares, [("criterion", list(tables)), ("fitted_learner", names)])
