"""`fit`: fit learners to people's responses, and compare them."""

import os
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
import xarray as xr

from cuewise.comparisons.notices import about_fast_paths, folded
from cuewise.comparisons.reports.result import MISREAD
from cuewise.comparisons.result_checks import refuse_taken
from cuewise.comparisons.space import Ranges
from cuewise.comparisons.workbench.fitting import (
    contrasts,
    design_effects,
    fit_notices,
    fitted_trials,
    guessing,
    model_comparison,
)
from cuewise.comparisons.workbench.fitting.averages import read_block_size
from cuewise.comparisons.workbench.fitting.candidates import candidate_inputs, candidates
from cuewise.comparisons.workbench.fitting.cohorts import Crowd
from cuewise.comparisons.workbench.fitting.fit_result import COLUMNS, Fit
from cuewise.comparisons.workbench.fitting.hierarchical import arviz_tree, sampling
from cuewise.comparisons.workbench.fitting.tasks import Fitted, Method, fit_all
from cuewise.generative.errors import InputError, warn_about
from cuewise.generative.parameters import Values
from cuewise.generative.people import People, scored_on, stray_responses
from cuewise.generative.provenance import records_call
from cuewise.generative.readers.layout import names_in
from cuewise.generative.readers.load_people import load_people
from cuewise.generative.seeds import DEFAULT_SEED
from cuewise.inference.learner import Learner
from cuewise.inference.registry import DEFAULT_LEARNER


@records_call
def fit(
    data: str | os.PathLike | pd.DataFrame | Sequence[str | os.PathLike | pd.DataFrame] | People,
    learner: str | Learner | Sequence[str | Learner] = DEFAULT_LEARNER,
    *,
    method: str = "ml",
    parameters: Values | None = None,
    search: Ranges | None = None,
    lapse: bool = False,
    scale_responses: bool = False,
    score: str | Sequence[str] = (),
    paired: bool | None = None,
    block_size: int | None = None,
    starts: int | None = None,
    draws: int | None = None,
    seed: int = DEFAULT_SEED,
    scheduler: str | None = None,
    resume: str | os.PathLike | None = None,
) -> Fit:
    """Fit one learner, or a list of them, to people's responses.

    Args:
        data: A table with cuewise's own column names, a folder or a list of them, or what `load_people` returns.
        learner: A built-in name, "FILE.py:NAME" or a `Learner`; or a list of them.
        method: "ml" fits each person alone, "pooled" one set of parameters to everyone, and "hierarchical" each
            person as a member of a group.
        parameters: Values to fix, by NAME in every learner that has it, or by LEARNER.NAME in one. The others are
            fitted within their search ranges.
        search: Other search ranges, as {name: (low, high)}.
        lapse: Whether also to fit the share of responses that are pure guesses.
        scale_responses: Whether also to fit a `response_scale` for learners that have none.
        score: The stages whose responses count; by default, all. Every stage teaches, whether it counts or not.
        paired: Whether an id that occurs in several conditions is one person. Unless this is true, it is not.
        block_size: The trials in each point of the learning curves. By default, as many as leave at most 40 points.
        starts: The fewest places that a search starts from: 64, or 8 for a random learner. Not for a hierarchy.
        draws: The draws in each chain of a hierarchical fit (default 1,000).
        seed: Fixes the starting places, the draws, and the runs of a random learner.
        scheduler: The address of a dask scheduler. By default, the work is done in this process.
        resume: A folder in which finished tasks are kept, so that an interrupted call can go on from them.

    Returns:
        Each person's estimates and scores, and the learners' ranking.

    Raises:
        InputError: If the data cannot be read, an option is not valid, or every learner diverges at fixed parameters.

    >>> rows = pd.DataFrame({"cues": ["A", "B", "A"], "outcome": ["I", "II", "I"], "response": ["II", "II", "I"]})
    >>> fit(rows, "rescorla-wagner", parameters={"rate": 0.5, "response_scale": 2}).fits["log_likelihood"].round(3)[0]
    np.float64(-1.7)
    """
    how = Method.read(method, starts, draws, seed)
    block_size = read_block_size(block_size)
    read = load_people(data)
    people = scored_on(read, names_in(score))
    misread = people.warnings + warn_about(people.name, stray_responses(people))
    chosen = candidates(learner, parameters, search=search, lapse=lapse, scale_responses=scale_responses, people=people)
    for space in chosen:
        refuse_taken(space.name, "parameter", space.defaults, COLUMNS)
    subjects = contrasts.subjects(people, paired)
    crowd = Crowd.from_people(people)
    with_guesser = fit_all([(each, crowd) for each in chosen + guessing.to_fit(people)], how, scheduler, resume)
    fits = with_guesser[: len(chosen)]
    notices = list(fit_notices.of_fits(with_guesser, people, method, seed))
    if all(fitted.diverged.all() and not fitted.space.free for fitted in fits):
        raise InputError(folded(notices)[0])
    differences, of_contrasts = contrasts.contrast(fits, people, how, paired, scheduler, resume)

    trials = fitted_trials.as_arrays(people, fits)
    scores = model_comparison.score(with_guesser, people, method).merge(trials, join="exact", compat="equals")
    if paired:
        scores["subject"] = "participant", subjects
    ranking = model_comparison.ranking(scores, method)
    misread = warn_about(people.name, fit_notices.of_reading(ranking, people, method)) + misread
    results = {
        "understood": str(read),
        "comparison": ranking.to_dict("records"),
        "leads": [each._asdict() for each in model_comparison.leads(scores, method)],
        "effects": design_effects.measure(people, scores),
        "group": [row for fitted in fits if not fitted.diverged.any() for row in _group(fitted, people, method)],
        "selection": model_comparison.selection(scores, method).to_dict("records"),
        "contrasts": differences,
        "sampling": {fitted.name: fitted.posterior.diagnostics() for fitted in fits if fitted.posterior},
    }
    inputs = {"data": people.name, "data_digest": people.digest, **how.inputs(), **candidate_inputs(chosen)}
    inputs |= {"score": names_in(score), "layout": people.origin and people.origin.layout, MISREAD: misread}
    inputs |= {"paired": paired, "configural_cues": people.schedules[0].coding.configural_cues}
    inputs["block_size"] = block_size
    posterior = _posterior_tree(fits, people)
    has_answered = scores["responses"].values > 0
    converged = scores["converged"].values[:, has_answered].all()
    notices += [*of_contrasts, *about_fast_paths(*(each.learner for each in chosen))]
    companions = {"rows": fitted_trials.pack(people.origin)} if people.origin else {}
    learners = [each.learner for each in chosen]
    result = Fit.build(inputs, seed, scores, results, notices, posterior, learners=learners, converged=converged)
    return replace(result, companions=companions)


def _posterior_tree(fits: Sequence[Fitted], people: People) -> xr.DataTree | None:
    """The draws of a hierarchical fit; with several learners, under each one's name."""
    trees = {
        fitted.name: arviz_tree.as_tree(fitted.space, fitted.posterior, people, fitted.left_out, fitted.predicted)
        for fitted in fits
        if fitted.posterior and fitted.left_out
    }
    if not trees:
        return None
    return xr.DataTree.from_dict(trees) if len(fits) > 1 else next(iter(trees.values()))


def _group(fitted: Fitted, people: People, method: str) -> list[dict]:
    """For each fitted parameter, its typical value with an interval or quartiles."""
    estimates = fitted.estimates
    if fitted.posterior:
        columns = sampling.group_columns(fitted.space, fitted.posterior)
    elif method == "pooled":
        columns = {"typical": estimates.value[0], "low": estimates.low[0], "high": estimates.high[0]}
    else:
        quartiles = (
            pd.DataFrame(estimates.value[people.observed.answered.any(1)]).quantile([0.5, 0.25, 0.75]).to_numpy()
        )
        columns = dict(zip(("typical", "lower_quartile", "upper_quartile"), quartiles, strict=True))
    return pd.DataFrame({"learner": fitted.name, "parameter": fitted.space.names, **columns}).to_dict("records")
