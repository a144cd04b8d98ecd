"""`benchmark`: which learners show which published phenomena, and whether their models do."""

import operator
import os
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cuewise.comparisons.choices.runs import Runs
from cuewise.comparisons.parallel.tasks import run_tasks
from cuewise.comparisons.progress import progress
from cuewise.comparisons.reports.result import MISREAD, as_dataset
from cuewise.comparisons.space import ParameterSpace, by_learner
from cuewise.comparisons.verdicts.claim_sizes import Measured
from cuewise.comparisons.verdicts.columns import column_names
from cuewise.comparisons.verdicts.run_budget import COSTLY_RUNS, RunBudget, is_costly
from cuewise.comparisons.workbench.benchmark import best_fit, parameter_search, rows
from cuewise.comparisons.workbench.benchmark.benchmark_result import COLUMNS, Benchmark
from cuewise.comparisons.workbench.benchmark.cell import MAX_CELLS, Cell, Effort, in_posterior
from cuewise.comparisons.workbench.benchmark.parameter_search import ParameterSet
from cuewise.generative import limits
from cuewise.generative.arguments import by_name, several
from cuewise.generative.designs.claim_words import in_words
from cuewise.generative.designs.design import Design
from cuewise.generative.designs.effects import Effect
from cuewise.generative.designs.notation import refuse_repeats
from cuewise.generative.designs.phenomena import PHENOMENA, TOPICS
from cuewise.generative.errors import InputError, argument, unknown
from cuewise.generative.parameters import Parameter, Values
from cuewise.generative.provenance import records_call
from cuewise.generative.readers.load_design import DesignSource, builtin_designs, load_design
from cuewise.generative.seeds import DEFAULT_SEED, stream
from cuewise.inference.learner import Learner
from cuewise.inference.registry import LEARNERS, find_learner
from cuewise.inference.response import RESPONSE_SCALE

RUNS = Parameter("runs", 200, "orders over which the defaults are judged", "[2, 10000]")
SAMPLES = Parameter("samples", 512, "parameter sets with which a search begins", "[0, 1e5]")
COSTLY_SAMPLES = 32  # for a learner with particles, or a very large state
EFFORT = 16  # times the usual orders, for a phenomenon that they leave undecided
OTHER = "other"  # the topic of a design that is not among the phenomena

type Work = Callable[[str, list[partial]], list[Any]]
"""Does some tasks, under a label."""


@records_call
def benchmark(
    learner: str | Learner | Sequence[str | Learner] | None = None,
    *,
    phenomenon: DesignSource | Sequence[DesignSource] | None = None,
    parameters: Values | None = None,
    configural: bool = False,
    references: bool = True,
    runs: int | None = None,
    samples: int | None = None,
    seed: int = DEFAULT_SEED,
    scheduler: str | None = None,
    resume: str | os.PathLike | None = None,
) -> Benchmark:
    """Score learners on the published phenomena.

    Args:
        learner: A built-in name, "FILE.py:NAME" or a `Learner`, or several; by default, all that are built in.
        phenomenon: A topic, built-in design, design file or `Design`, or several; by default, all the phenomena.
        parameters: Values that replace the defaults and are not searched, by NAME or LEARNER.NAME.
        configural: Whether to add a cue for each pair of cues that appear together.
        references: Whether to draw each model's posterior, which is most of the work.
        runs: The number of orders over which the defaults are judged. By default 200, or 40 for a costly learner,
            and up to 16 times as many where those do not decide.
        samples: The parameter sets with which a search begins: 512, or 32 for a costly learner. 0 leaves searches out.
        seed: Fixes the orders, the searches and the samplers.
        scheduler: The address of a dask cluster, over which to spread the work.
        resume: A folder that keeps finished work, so that an interrupted run can go on.

    Returns:
        For each learner and phenomenon: whether it is shown at the defaults, anywhere in the ranges, and by the model.
        Where a design carries published shares of choices: the error of the best fit to them.
        For each learner: the most that one set of parameters was found to show.

    Raises:
        InputError: If an argument is not valid, a design has no effects, or its runs would be too large.
    """
    stream(seed, "order")  # a bad seed is refused before any work
    chosen = _phenomena(phenomenon, configural)
    designs = [design for _, design in chosen]
    spaces = _spaces(learner, parameters)
    efforts = [_effort(space, designs, runs, samples) for space in spaces]
    advice = f"name fewer learners or phenomena, or give fewer {argument('samples')}"
    if references:
        advice += f" or {argument('references', False)}"

    def work(label: str, tasks: list[partial]) -> list[Any]:
        return run_tasks(
            operator.call, tasks, scheduler=scheduler, resume=resume, label=label, advice=advice, shared=True
        )

    drawn: dict[Hashable, Measured | str] = {}
    scores = []
    claims = []
    together = {}
    with progress("benchmark", len(spaces), "learner", advice, shown=len(spaces) > 1) as step:
        for space, effort in zip(spaces, efforts, strict=True):
            cells = {design.name: Cell(space, effort, design, seed) for design in designs}
            scored = dict(
                zip(cells, work(space.name, [partial(rows.score, cell) for cell in cells.values()]), strict=True)
            )
            joint = _search_together(cells, scored, work)
            ran = [cells[name] for name in cells if isinstance(scored[name].measured, Measured)]
            posteriors = _posteriors(ran, drawn, work) if references and space.learner.model and ran else {}
            fitted = _best_fits(ran, work)

            at_defaults = {name for name in cells if scored[name].presence == "present"}
            shown, best_set = rows.most_together(space, at_defaults, joint)
            together[space.name] = best_set | {"runs": effort.budget.first, "samples": effort.samples}
            for (topic, _), (name, cell) in zip(chosen, cells.items(), strict=True):
                others = [tried[name] for tried in joint if name in tried]
                row, of_claims = rows.row_and_claims(cell, scored[name], others, posteriors.get(name))
                scores.append(row | fitted.get(name, best_fit.NOT_FITTED) | {"topic": topic, "together": name in shown})
                claims += of_claims
            step()

    inputs = {
        "learners": list(together),
        "fixed": {f"{space.name}.{name}": value for space in spaces for name, value in space.changed.items()},
        "searched": {space.name: space.spans for space in spaces if together[space.name]["samples"]},
        "configural": configural,
        "references": references,
        MISREAD: [warning for design in designs for warning in design.warnings],
    }
    results = {"together": together, "phenomena": [_described(*each) for each in chosen]}
    data = as_dataset(pd.DataFrame(scores, columns=COLUMNS))
    by_claim = pd.DataFrame(claims, columns=["learner", "phenomenon", *column_names()]).drop(columns="effect")
    learners = [space.learner for space in spaces]
    result = Benchmark.build(inputs, seed, data, results, rows.notices(scores, together), learners=learners)
    return replace(result, companions={"claims": as_dataset(by_claim)})


def _phenomena(given: Any, configural: bool) -> list[tuple[str, Design]]:
    """Each phenomenon's topic, and its design, with one effect."""
    listed = [given] if hasattr(given, "columns") else list(several("phenomenon", given)) or list(PHENOMENA)
    sources = [each for one in listed for each in (TOPICS.get(one, [one]) if isinstance(one, str) else [one])]
    found = []
    for source in sources:
        if isinstance(source, str) and re.fullmatch(r"[\w-]+", source) and source not in builtin_designs():
            raise unknown("topic or design", source, [*TOPICS, *builtin_designs()])
        written = load_design(source)
        if not written.effects:
            raise InputError(f"{written.name} has no effects to score; add a claim, such as 'A.C: I > II'")
        design = load_design(written, configural=configural)
        topic = PHENOMENA.get(source, OTHER) if isinstance(source, str) else OTHER
        effects = _effects(written, topic)
        controls = design.controls if len(effects) == 1 else ()  # they speak of a design's effects as a whole
        found += [(topic, replace(design, name=each.name, effects=(each,), controls=controls)) for each in effects]
    refuse_repeats((design.name for _, design in found), "the phenomenon")
    return found


def _effects(design: Design, topic: str) -> list[Effect]:
    """A published phenomenon is all its claims together. Another design's effects may exclude each other."""
    if topic == OTHER and len(design.effects) > 1:
        return [Effect(f"{design.name}: {each.name}", each.claims) for each in design.effects]
    return [Effect(design.name, tuple(claim for each in design.effects for claim in each.claims))]


def _spaces(given: Any, parameters: Values | None) -> list[ParameterSpace]:
    learners = [find_learner(each) for each in several("learner", given)] or list(LEARNERS.values())
    refuse_repeats((each.name for each in learners), "the learner")
    declared = {each.name: list(each.declared.values()) for each in learners}
    shares = by_learner(by_name("parameters", parameters), declared)
    return [ParameterSpace.of(each, fixed, with_model=True) for each, fixed in zip(learners, shares, strict=True)]


def _effort(space: ParameterSpace, designs: list[Design], runs: int | None, samples: int | None) -> Effort:
    """What was asked for, or else what suits the learner's cost."""
    costly = any(is_costly(space.learner, space.defaults, design.schedules()[0].trials) for design in designs)
    usual_runs, usual_samples = (COSTLY_RUNS, COSTLY_SAMPLES) if costly else (RUNS.default, SAMPLES.default)
    first = int(RUNS.read(usual_runs if runs is None else runs))
    for design in designs:
        what = f"cells (runs times trials times cues and outcomes), so give fewer {argument('runs')}"
        cells = first * Runs(design, "shuffled", DEFAULT_SEED).cells
        limits.check(cells, MAX_CELLS, what, f"{first:,} runs of {design.name}")
    budget = RunBudget(first, EFFORT * first if runs is None else first)
    return Effort(budget, int(SAMPLES.read(usual_samples if samples is None else samples)))


def _search_together(
    cells: dict[str, Cell], scored: dict[str, rows.Scored], work: Work
) -> list[dict[str, ParameterSet]]:
    """The sets that promise to show the most at once, each as it did on every phenomenon that was searched."""
    bounds = {name: each.bounds for name, each in scored.items() if each.bounds is not None}
    if not bounds:
        return []
    searched = [cells[name] for name in bounds]
    run = partial(work, f"{searched[0].space.name}, all together")
    sets = parameter_search.search_all(searched, np.array(list(bounds.values())), run)
    return [dict(zip(bounds, tried, strict=True)) for tried in sets]


def _best_fits(cells: list[Cell], work: Work) -> dict[str, dict[str, Any]]:
    """One learner's fit to each phenomenon that has published numbers, unless searches are left out."""
    cells = [cell for cell in cells if cell.design.published and cell.effort.samples]
    if not cells:
        return {}
    fits = work(f"{cells[0].space.name}, fitting", [partial(best_fit.columns, cell) for cell in cells])
    return {cell.design.name: each for cell, each in zip(cells, fits, strict=True)}


def _posteriors(cells: list[Cell], drawn: dict[Hashable, Measured | str], work: Work) -> dict[str, Measured | str]:
    """The posterior on each of one learner's phenomena. `drawn` keeps them for other learners of the model."""
    space = cells[0].space
    model = space.learner.required_model
    response = space.learner.response, space.defaults.get(RESPONSE_SCALE.name)
    setting = model, tuple(model.own(space.defaults).items()), response
    missing = [cell for cell in cells if (setting, cell.design.name) not in drawn]
    posteriors = work(f"the {model.name} posterior", [partial(in_posterior, cell) for cell in missing])
    drawn |= {(setting, cell.design.name): each for cell, each in zip(missing, posteriors, strict=True)}
    return {cell.design.name: drawn[setting, cell.design.name] for cell in cells}


def _described(topic: str, design: Design) -> dict[str, Any]:
    published = {"description": design.description, "citation": design.citation, "result": design.result}
    words = {claim.text: in_words(claim) for effect in design.effects for claim in effect.claims}
    details = {"source": design.source or "", "words": words, "controls": [each._asdict() for each in design.controls]}
    return {"topic": topic, "phenomenon": design.name, **published, **details}
