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

from cuewise.comparisons import ranges
from cuewise.comparisons.benchmark import rows, search
from cuewise.comparisons.benchmark.benchmark_result import COLUMNS, Benchmark, as_dataset
from cuewise.comparisons.benchmark.pairing import MAX_CELLS, Entrant, Pairing, cells
from cuewise.comparisons.benchmark.survey import Posterior, Survey, posterior, survey
from cuewise.comparisons.fitting.candidates import by_learner
from cuewise.comparisons.parallel.tasks import spread
from cuewise.comparisons.progress import progress
from cuewise.comparisons.replication import effect_table
from cuewise.comparisons.reports.result import MISREAD
from cuewise.generative import limits
from cuewise.generative.arguments import by_name, several
from cuewise.generative.designs.claim_words import in_words
from cuewise.generative.designs.design import Design
from cuewise.generative.designs.effects import Effect
from cuewise.generative.designs.notation import refuse_repeats
from cuewise.generative.designs.phenomena import PHENOMENA, TOPICS
from cuewise.generative.errors import InputError, argument, unknown
from cuewise.generative.parameters import Parameter, Values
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
        For each learner: the most that one set of parameters was found to show.

    Raises:
        InputError: If an argument is not valid, a design has no effects, or its runs would be too large.
    """
    stream(seed, "order")  # a bad seed is refused before any work
    chosen = _phenomena(phenomenon, configural)
    designs = [design for _, design in chosen]
    entrants = _entrants(learner, parameters, designs, runs, samples)
    advice = f"name fewer learners or phenomena, or give fewer {argument('samples')}"
    if references:
        advice += f" or {argument('references', False)}"

    def work(label: str, tasks: list[partial]) -> list[Any]:
        return spread(operator.call, tasks, scheduler=scheduler, resume=resume, label=label, advice=advice)

    drawn: dict[Hashable, Posterior] = {}
    scores = []
    claims = []
    searches = {}
    with progress("benchmark", len(entrants), "learner", advice, shown=len(entrants) > 1) as step:
        for entrant in entrants:
            name = entrant.learner.name
            pairings = [Pairing(entrant, design, seed) for design in designs]
            surveys = work(name, [partial(survey, each) for each in pairings])
            joint = _search_together(pairings, surveys, work)
            posteriors = _posteriors(pairings, surveys, drawn, work) if references else {}
            own = rows.scores(pairings, surveys, joint, posteriors)
            scores += [{"topic": topic} | row for (topic, _), row in zip(chosen, own.rows, strict=True)]
            claims += own.claims
            searches[name] = own.together
            step()

    inputs = {
        "learners": list(searches),
        "fixed": {f"{each.learner.name}.{name}": value for each in entrants for name, value in _fixed(each).items()},
        "searched": {each.learner.name: ranges.in_words(each.axes) for each in entrants if each.samples},
        "configural": configural,
        "references": references,
        MISREAD: [warning for design in designs for warning in design.warnings],
    }
    results = {"together": searches, "phenomena": [_described(*each) for each in chosen]}
    data = as_dataset(pd.DataFrame(scores, columns=COLUMNS))
    result = Benchmark.build(inputs, seed, data, results, rows.cautions(scores, searches))
    return replace(result, companions={"claims": as_dataset(pd.DataFrame(claims, columns=rows.CLAIM_COLUMNS))})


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


def _entrants(
    given: Any, parameters: Values | None, designs: list[Design], runs: int | None, samples: int | None
) -> list[Entrant]:
    learners = [find_learner(each) for each in several("learner", given)] or list(LEARNERS.values())
    refuse_repeats((each.name for each in learners), "the learner")
    declared = {each.name: list(each.declared.values()) for each in learners}
    found = []
    for learner, fixed in zip(learners, by_learner(by_name("parameters", parameters), declared), strict=True):
        values = learner.values(fixed, with_model=True)
        axes = tuple(each for each in learner.parameters if not each.static and each.name not in fixed)
        is_costly = any(_is_costly(learner, values, design) for design in designs)
        usual_runs = effect_table.COSTLY_RUNS if is_costly else RUNS.default
        usual_samples = COSTLY_SAMPLES if is_costly else SAMPLES.default
        own_runs = int(RUNS.read(usual_runs if runs is None else runs))
        _refuse_large(designs, own_runs)
        own_samples = SAMPLES.read(usual_samples if samples is None else samples)
        found.append(Entrant(learner, values, axes, own_runs, int(own_samples), EFFORT if runs is None else 1))
    return found


def _refuse_large(designs: list[Design], runs: int) -> None:
    for design in designs:
        what = f"cells (runs times trials times cues and outcomes), so give fewer {argument('runs')}"
        limits.check(runs * cells(design), MAX_CELLS, what, f"{runs:,} runs of {design.name}")


def _is_costly(learner: Learner, values: Values, design: Design) -> bool:
    trials = design.schedules()[0].trials
    try:
        learner.check(values, trials)
    except InputError:
        return False
    return effect_table.is_costly(learner, values, trials)


def _search_together(pairings: list[Pairing], surveys: list[Survey], work: Work) -> list[dict[str, search.Witness]]:
    """The sets that promise to show the most at once, each with a witness for every phenomenon that was searched."""
    searched = [
        (pairing, each.scores) for pairing, each in zip(pairings, surveys, strict=True) if each.scores is not None
    ]
    if not searched:
        return []
    own = [pairing for pairing, _ in searched]
    entrant = own[0].entrant
    points = search.first_points(entrant, own[0].seed)
    scores = np.transpose([scores for _, scores in searched])
    sets = search.search_all(own, points, scores, partial(work, f"{entrant.learner.name}, all together"))
    return [{each.design.name: witness for each, witness in zip(own, found, strict=True)} for found in sets]


def _posteriors(
    pairings: list[Pairing], surveys: list[Survey], drawn: dict[Hashable, Posterior], work: Work
) -> dict[str, Posterior]:
    """The posterior on each phenomenon that the learner ran. `drawn` keeps them for other learners of the model."""
    entrant = pairings[0].entrant
    model = entrant.learner.model
    if model is None:
        return {}
    response = entrant.learner.response, entrant.values.get(RESPONSE_SCALE.name)
    setting = model, tuple(model.own(entrant.values).items()), response, min(entrant.runs, effect_table.EXACT_RUNS)
    tasks = {
        pairing.design.name: partial(posterior, pairing, each.measures)
        for pairing, each in zip(pairings, surveys, strict=True)
        if each.measures is not None
    }
    missing = [name for name in tasks if (setting, name) not in drawn]
    for name, found in zip(
        missing, work(f"the {model.name} posterior", [tasks[name] for name in missing]), strict=True
    ):
        drawn[setting, name] = found
    return {name: drawn[setting, name] for name in tasks}


def _fixed(entrant: Entrant) -> dict[str, Any]:
    """The values that are not the learner's defaults."""
    return {name: value for name, value in entrant.values.items() if value != entrant.learner.declared[name].default}


def _described(topic: str, design: Design) -> dict[str, Any]:
    published = {"description": design.description, "citation": design.citation, "result": design.result}
    words = {claim.text: in_words(claim) for effect in design.effects for claim in effect.claims}
    details = {"source": design.source or "", "words": words, "controls": [each._asdict() for each in design.controls]}
    return {"topic": topic, "phenomenon": design.name, **published, **details}
