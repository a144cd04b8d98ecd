"""`explain`: a design's effects on a ladder of approximations to one model, each judged against its posterior."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cuewise.comparisons.choices.draw_budget import Sampling
from cuewise.comparisons.choices.runs import Runs
from cuewise.comparisons.ladder.explanation import Explanation
from cuewise.comparisons.ladder.rungs import DERIVED, GIVEN, POSTERIOR, Rung, rungs_of
from cuewise.comparisons.notices import Notice
from cuewise.comparisons.progress import progress
from cuewise.comparisons.reports.result import as_dataset, design_inputs
from cuewise.comparisons.verdicts import rules
from cuewise.comparisons.verdicts.claim_sizes import Claims, Measured, claims_of_effects
from cuewise.comparisons.verdicts.judgement import Judgement
from cuewise.comparisons.verdicts.learner_runs import run_learner
from cuewise.comparisons.verdicts.posterior_runs import PosteriorRuns
from cuewise.comparisons.verdicts.run_budget import RunBudget, run_budget
from cuewise.generative.designs.design import Design
from cuewise.generative.errors import InputError, argument
from cuewise.generative.parameters import Values
from cuewise.generative.provenance import records_call
from cuewise.generative.readers.load_design import DesignSource, load_design
from cuewise.generative.seeds import DEFAULT_SEED
from cuewise.generative.trials import Array
from cuewise.inference.learner import Learner
from cuewise.inference.model import Model
from cuewise.inference.registry import DEFAULT_LEARNER, derive, find_learner, find_model
from cuewise.inference.response import RESPONSE_SCALE
from cuewise.inference.threads import on_all_cores


class Climbed(NamedTuple):
    """One rung's result."""

    measured: Measured
    first_run: list[Array]  # each group's choice probabilities (trial, outcome)


@records_call
def explain(
    design: DesignSource,
    model: str | Model | None = None,
    *,
    learner: str | Learner | None = None,
    parameters: Values | None = None,
    order: str = "shuffled",
    seed: int = DEFAULT_SEED,
    runs: int | None = None,
    sampler: str = "auto",
    draws: int | None = None,
    margin: float = rules.MARGIN,
    target_mcse: float | None = None,
    max_draws: int | None = None,
) -> Explanation:
    """Find which approximation to `model` makes each effect of `design`, or loses it.

    The arguments that are not listed here are those of `compare`.

    Args:
        model: A built-in name, "my_file.py:name" or a Model; by default, the learner's.
        learner: One to set beside the rungs. They take its model, its parameters and its response rule.
        parameters: Values that replace the defaults of the model, the response rule and the `learner`.

    Returns:
        Each claim's size on each rung, and what the rungs show of each effect.

    Raises:
        InputError: If an argument is not valid, the design has no effects, or the posterior cannot be drawn.
    """
    design = load_design(design)
    if not design.effects:
        raise InputError(f'{design.name} states no effects to explain; add one, such as effects = ["A: I > II"]')
    given, responder = _learners(learner, model)
    model = responder.required_model
    values = responder.values(parameters, with_model=True)
    sampling = Sampling(sampler, draws, margin, target_mcse, max_draws)
    orders = Runs(design, order, seed)
    rungs = [*rungs_of(model, given), *([Rung(GIVEN, (), given, {})] if given else [])]
    every_trial = [np.arange(len(each)) for each in orders[1]] if given else None
    posterior = PosteriorRuns(responder, values, Claims(orders), sampling, every_trial)  # nothing is drawn yet
    # The posterior needs as many runs as a learner that is not random, and shares those that are alike.
    budget = run_budget(replace(responder, random=False), values, orders, runs)
    runnable = {rung.name: _runnable(rung, responder, values) for rung in rungs}

    @cache
    def over(name: str, budget: RunBudget) -> Climbed:
        return _climb(name, *runnable[name], orders, budget, sampling.margin)

    with progress("explain", 2 * len(rungs) + 1, "step", f"give fewer {argument('runs')}", even=False) as done:

        def climb(rung: Rung, runs: int | None) -> Climbed | str:
            try:
                return over(rung.name, run_budget(*runnable[rung.name], orders, runs))
            except InputError as refusal:
                if rung.name == GIVEN:
                    raise
                return str(refusal)
            finally:
                done()

        # One run of each comes first, so that they compile side by side. The given learner leads, since its refusal
        # should come at once, and neighbours are parted, since they would both compile the same code.
        on_all_cores(partial(climb, runs=1), rungs[::-2] + rungs[-2::-2])
        of_rungs = [climb(rung, runs) for rung in rungs]
        if not any(isinstance(each, Climbed) for each in of_rungs):
            raise InputError(f"no rung applies, since {of_rungs[0]}")
        found: dict[str, Climbed | str] = {POSTERIOR: _draw(posterior, budget.first, budget.most)}
        found |= {rung.name: each for rung, each in zip(rungs, of_rungs, strict=True)}
        done()

    climbed = {name: each for name, each in found.items() if isinstance(each, Climbed)}
    titles = {POSTERIOR: f"{POSTERIOR}:{model.name}"} | {rung.name: rung.title for rung in rungs}
    ladder = pd.DataFrame(_claim_rows(design, climbed, titles, sampling.margin))
    about_rungs = list(_rung_rows(design, rungs, found, titles, sampling.margin))
    notices = [
        Notice(str(notice), notice.code, name) for name, each in climbed.items() for notice in each.measured.notices
    ]
    inputs = design_inputs(design) | {"model": model.name, "learner": given and given.name, "parameters": values}
    inputs |= {"order": order, **asdict(sampling)}
    results = {"rungs": about_rungs, "people": design.result, "citation": design.citation}
    results["reference"] = posterior.references.chosen.sampler.summary
    used = dict.fromkeys(rung.learner for rung in rungs if rung.name in climbed)
    result = Explanation.build(inputs, seed, as_dataset(ladder), results, notices, learners=list(used))
    return replace(result, companions={"gaps": as_dataset(_gaps(orders, climbed))}) if given else result


def _learners(learner: str | Learner | None, model: str | Model | None) -> tuple[Learner | None, Learner]:
    """The learner to set beside the rungs, if any; and the one whose model and response rule they all share."""
    if learner is None and model is not None:
        # Local MAP has no parameters of its own. It is never run here, so it need not be able to take the model.
        return None, replace(derive("local-map", find_model(model)), init=lambda parameters, sizes, key: ())
    given = find_learner(learner or DEFAULT_LEARNER)
    if model is not None and find_model(model) is not given.required_model:
        raise InputError(f"{given.name} approximates {given.required_model.name}; leave out {argument('model')}")
    return given, given


def _runnable(rung: Rung, responder: Learner, values: Values) -> tuple[Learner, Values]:
    """The rung's learner and its parameters, with the model's values and the response rule that all share."""
    learner = rung.learner
    if learner is not responder:
        shared = responder.required_model.own(values) | {RESPONSE_SCALE.name: values.get(RESPONSE_SCALE.name, 1.0)}
        values = learner.values() | shared
        learner = learner if learner.response == responder.response else replace(learner, response=responder.response)
    return learner, {**values, **rung.settings}


def _climb(name: str, learner: Learner, values: Values, orders: Runs, budget: RunBudget, margin: float) -> Climbed:
    found = run_learner(learner, values, Claims(orders), budget, margin)
    measured = found.measured()
    has_faltered = name in DERIVED and any(notice.code in learner.cautions for notice in measured.notices)
    if has_faltered or (learner.random and measured.runs == 1):  # neither shows what the assumption does
        measured = replace(measured, mcse=np.inf, prediction_mcse=np.inf)
    return Climbed(measured, [outputs["probability"][0] for outputs in found.choices])


def _draw(posterior: PosteriorRuns, first: int, most: int) -> Climbed:
    posterior.draw_alone(first, most)
    references = posterior.references
    first_run = [np.full(each.trials.possible.shape, np.nan) for each in references.runs[1]]
    for place, summary in references.summaries():
        if place.run == 1 and not summary.faults(references.budget.target_mcse):
            first_run[place.group][place.trial] = summary.probability
    return Climbed(posterior.measured(), first_run)


def _claim_rows(design: Design, climbed: dict[str, Climbed], titles: dict[str, str], margin: float) -> Iterator[dict]:
    claims = [(effect.name, claim.text) for effect in design.effects for claim in effect.claims]
    presences = {name: each.measured.presences(margin) for name, each in climbed.items()}
    for number, (effect, claim) in enumerate(claims):
        for name, each in climbed.items():
            size = each.measured.sizes[number]
            numbers = {"size": size.mean, "se": size.error, "presence": presences[name][number]}
            yield {"effect": effect, "claim": claim, "rung": name, "learner": titles[name], **numbers}


def _rung_rows(
    design: Design, rungs: list[Rung], found: dict[str, Any], titles: dict[str, str], margin: float
) -> Iterator[dict]:
    """For each rung: its verdict on each effect against the posterior, or why it cannot apply."""
    effects = claims_of_effects(design)
    assumptions = {POSTERIOR: ()} | {rung.name: rung.assumptions for rung in rungs}
    for name, each in found.items():
        row = {"rung": name, "learner": titles[name], "assumptions": assumptions[name]}
        if isinstance(each, str):
            yield row | {"runs": 0, "refusal": each, "verdicts": dict.fromkeys(effects, rules.CANNOT_RUN)}
            continue
        judgement = Judgement(design, each.measured, found[POSTERIOR].measured, margin)
        verdicts = {effect: judgement.verdict(claims) for effect, claims in effects.items()}
        yield row | {"runs": each.measured.runs, "refusal": "", "verdicts": verdicts}


def _gaps(orders: Runs, climbed: dict[str, Climbed]) -> pd.DataFrame:
    """On each trial of run 1, the largest difference between the given learner's choice probabilities and a rung's."""
    parts = []
    for group, schedule in enumerate(orders[1]):
        trials = {"group": schedule.group, "trial": np.arange(len(schedule)) + 1, "cues": schedule.labels}
        for name in (name for name in climbed if name != GIVEN):
            gap = abs(climbed[name].first_run[group] - climbed[GIVEN].first_run[group]).max(1)
            parts.append(pd.DataFrame(trials | {"rung": name, "gap": gap}))
    return pd.concat(parts, ignore_index=True)
