"""The explorer's words: what a design asks and what was found, and whether a learner shows it."""

from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from jinja2 import Template

from cuewise.comparisons.plots import figures
from cuewise.comparisons.reports.sections import how_to_get_a_verdict
from cuewise.comparisons.trial_by_trial.comparison_result import Comparison
from cuewise.comparisons.trial_by_trial.simulation_result import Simulation
from cuewise.comparisons.verdicts import rules
from cuewise.explorer.settings import builtins
from cuewise.generative.designs.claim_words import in_words
from cuewise.generative.designs.design import Design
from cuewise.generative.designs.notation import unique, write
from cuewise.generative.designs.stages import Stage, in_file_order


class StageTrials(NamedTuple):
    """One group's trials in one stage."""

    trials: list[str]
    context: str
    repeat: int


def about(design: Design) -> str:
    """The design's description, what was found with it, and its trials in short, as HTML."""
    every = in_file_order(design.stages)
    names = unique(stage.name for stage in every)
    rows = {group: {stage.name: _stage_trials(stage) for stage in stages} for group, stages in design.stages.items()}
    has_context = any(stage.context for stage in every)
    return str(_macros().about(design, names, rows, has_context))


def without_published(design: Design) -> Design:
    """An edited design is no longer the experiment that was run. Only a citation or result of the user's own stays."""
    published = {text for each in builtins().values() for text in (each.citation, each.result)}
    citation, result = ("" if text in published else text for text in (design.citation, design.result))
    return replace(design, citation=citation, result=result, controls=())


def claims(design: Design, result: Simulation | Comparison) -> str:
    """Each effect and each of its claims, with whether the learner shows it, and any posterior, as HTML."""
    rows = result.effects.assign(words=[in_words(claim) for effect in design.effects for claim in effect.claims])
    if isinstance(result, Comparison):
        rows = rows.rename(columns={"streaming": "size", "streaming_side": "presence"})
    effects = [
        {"name": name, "presence": rules.together(of_effect["presence"]), "claims": of_effect.to_dict("records")}
        for name, of_effect in rows.groupby("effect", sort=False)
    ]
    advice = "" if effects else how_to_get_a_verdict(figures.tested(result.data))
    controls = [each for each in design.controls if each.learner == result.summary["inputs"]["learner"]]
    return str(_macros().claims(effects, controls, result.summary, advice, rules))


def _stage_trials(stage: Stage) -> StageTrials:
    trials = [str(trial).replace(" -> -", " -> nothing").replace("->", "→") for trial in stage.trials]
    return StageTrials(trials, write(stage.context) if stage.context else "", stage.repeat)


@cache
def _macros() -> Any:
    text = files(__package__).joinpath("gallery.html.jinja").read_text("utf-8")
    return Template(text, autoescape=True, trim_blocks=True).module
