"""The table of effects: learners beside their models' posteriors on the papers' designs, at the default parameters."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import jax
import numpy as np
import pandas as pd

from cuewise.comparisons.choices.draw_budget import Sampling
from cuewise.comparisons.choices.runs import Runs
from cuewise.comparisons.notices import as_note
from cuewise.comparisons.replication import published_results
from cuewise.comparisons.verdicts.claim_sizes import ENOUGH_RUNS, FEWEST_RUNS, Claims, Measured
from cuewise.comparisons.verdicts.columns import SOURCES
from cuewise.comparisons.verdicts.judgement import Judgement
from cuewise.comparisons.verdicts.learner_runs import LearnerRuns
from cuewise.comparisons.verdicts.posterior_runs import PosteriorRuns
from cuewise.comparisons.verdicts.rules import CANNOT_RUN, together
from cuewise.comparisons.verdicts.run_budget import RunBudget, is_costly, posterior_runs
from cuewise.generative.errors import InputError
from cuewise.generative.readers.load_design import load_design
from cuewise.inference.learner import Learner
from cuewise.inference.registry import LEARNERS

# A model with only the general sampler is left out, since that is too slow for so many designs and orders.
TABLE_LEARNERS = [each for each in LEARNERS.values() if each.model and each.model.samplers]
RUNS = RunBudget(ENOUGH_RUNS, 64_000)  # a learner's orders: at first, and at most while it is undecided
COSTLY_RUNS = RunBudget(FEWEST_RUNS, 2560)
MOST_EFFORT = 64  # times the usual orders, for a posterior that is undecided
MORE_DRAWS = 4  # times a sampler's own cap, for a trial that is untrusted there
SHORT = {
    "in-the-model": "both",
    "only-in-approximation": "learner",
    "only-in-model": "model",
    "borderline": "borderline",
    "reversed": "reversed",
    "in-neither": "–",
    "undecided": "?",
    CANNOT_RUN: "n/a",
}
KEY = (
    "Who shows the effect: both the learner and its model's posterior; the learner alone; the model alone; or "
    "neither (–). Borderline: only one, but the two are alike in size. Reversed: they go opposite ways. "
    "↓L, ↓M: the learner, or the model, shows the opposite. ?: undecided. n/a: the learner cannot take the design."
)
COLUMNS = ["design", "effect", "learner", "model", "streaming", "batch", "mcse", "verdict", "people", "note"]
COLUMNS += ["streaming_sd", "batch_sd", "streaming_side", "batch_side", "streaming_runs", "batch_runs"]
SHOWN = ["learner", "streaming", "streaming_sd", "batch", "batch_sd", "mcse", "verdict", "note"]


def rows(name: str, seed: int) -> list[dict[str, Any]]:
    """One design's rows. An effect's size is the mean of its claims' sizes."""
    jax.clear_caches()  # each design compiles its own programs, and hundreds of them would fill the memory
    models = dict.fromkeys(each.required_model.name for each in TABLE_LEARNERS)
    return [row for model in models for row in model_rows(name, model, seed)]


def model_rows(name: str, model: str, seed: int) -> list[dict[str, Any]]:
    """Those for the learners of one model, which share a reference."""
    claims = _claims(name, seed)
    learners = [each for each in TABLE_LEARNERS if each.required_model.name == model]
    posterior = _Posterior(learners[0], claims)
    table = []
    for learner in learners:
        try:
            by_effect = _until_decided(learner, claims, posterior)
        except InputError as refusal:
            by_effect = {
                each.name: {"verdict": CANNOT_RUN, "note": str(refusal)} for each in claims.runs.design.effects
            }
        for effect, columns in by_effect.items():
            place = {"design": name, "effect": effect, "learner": learner.name, "model": model}
            table.append(place | columns | {"people": published_results.RESULTS.get((name, effect), "")})
    return table


@lru_cache(maxsize=1)  # a design's learners share them
def _claims(name: str, seed: int) -> Claims:
    return Claims(Runs(load_design(name), "shuffled", seed))


@dataclass
class _Posterior:
    """The posterior of a learner's model. It is drawn when first asked for, and more effort adds to what is there."""

    learner: Learner
    claims: Claims
    by_effort: dict[int, Measured] = field(default_factory=dict)

    def measured(self, effort: int) -> Measured:
        """The sizes over `effort` times the usual orders. Efforts must be first asked for in rising order."""
        if effort not in self.by_effort:
            self._runs.draw(effort * posterior_runs(self.learner.required_model))
            self._runs.references.redraw_untrusted(MORE_DRAWS)
            self.by_effort[effort] = self._runs.measured()
        return self.by_effort[effort]

    @cached_property
    def _runs(self) -> PosteriorRuns:
        values = self.learner.values(with_model=True)
        usual = posterior_runs(self.learner.required_model)
        return PosteriorRuns(self.learner, values, self.claims, Sampling(), sharing=usual)


def _until_decided(learner: Learner, claims: Claims, posterior: _Posterior) -> dict[str, dict[str, Any]]:
    """The learner's columns for each effect, with more orders for it or its posterior, whichever is undecided."""
    design = claims.runs.design
    values = learner.values(with_model=True)
    budget = COSTLY_RUNS if is_costly(learner, values, claims.runs[1][0].trials) else RUNS
    learner_runs = LearnerRuns(learner, values, claims, budget)
    effort = 1
    while True:
        judgement = Judgement(design, learner_runs.measured(), posterior.measured(effort))
        by_effect = {effect.name: _columns(judgement, effect.name) for effect in design.effects}
        if not posterior.measured(effort).trusted:  # which no number of orders mends
            return by_effect

        undecided = [columns for columns in by_effect.values() if columns["verdict"] == "undecided"]
        learner_grew = any(each["streaming_side"] == "undecided" for each in undecided) and learner_runs.grow()
        if any(each["batch_side"] == "undecided" for each in undecided) and effort < MOST_EFFORT:
            effort *= 2  # under ENOUGH_RUNS, that already halves the error between orders
        elif not learner_grew:
            return by_effect


def _columns(judgement: Judgement, effect: str) -> dict[str, Any]:
    claims = list(judgement.claims(effect))
    columns: dict[str, Any] = {"verdict": claims[0].effect_verdict, "note": as_note(judgement.notices(effect))}
    columns["mcse"] = np.mean([claim.posterior.mcse for claim in claims])
    for source, who in SOURCES.items():
        by_run = np.mean([getattr(claim, who).by_run for claim in claims], 0)
        columns |= {source: by_run.mean(), f"{source}_sd": by_run.std(ddof=1), f"{source}_runs": len(by_run)}
        columns[f"{source}_side"] = together(getattr(claim, who).presence for claim in claims)
    return columns


def effect_names(table: pd.DataFrame) -> pd.Series:
    return table["effect"].where(table["effect"] == table["design"], table["design"] + ": " + table["effect"])


def compact(table: pd.DataFrame) -> pd.DataFrame:
    """A word for each effect (row) and learner (column)."""
    learner = table["streaming_side"].map({"opposite": "L"}).fillna("")
    opposite = learner + table["batch_side"].map({"opposite": "M"}).fillna("")
    word = table["verdict"].map(SHORT) + (" ↓" + opposite).where(opposite != "", "")
    words = table.assign(effect=effect_names(table), word=word)
    return words.pivot_table("word", "effect", "learner", aggfunc="first", sort=False).rename_axis(columns=None)
