"""Every learner with a model against every built-in effect, beside its posterior, at the default parameters."""

from functools import lru_cache
from typing import Any

import jax
import numpy as np
import pandas as pd

from cuewise.comparisons.replication import published_results
from cuewise.comparisons.runs import measure_runs
from cuewise.comparisons.trial_by_trial.adaptive_sampling import References
from cuewise.comparisons.trial_by_trial.draw_budget import Sampling
from cuewise.comparisons.verdicts.claim_sizes import Claims, Judgement, claims_of_effects
from cuewise.comparisons.verdicts.rules import together
from cuewise.comparisons.verdicts.verdict_cautions import about_learning, is_limited
from cuewise.generative.designs.design import Design
from cuewise.generative.errors import InputError
from cuewise.generative.parameters import Values
from cuewise.generative.readers.load_design import load_design
from cuewise.generative.trials import Trials
from cuewise.inference import streaming
from cuewise.inference.learner import Learner
from cuewise.inference.registry import LEARNERS, MODELS

RUNS = 1000  # orders; what costs more gets only the first of them:
COSTLY_RUNS = 40  # a learner with particles, or a state of over a megabyte
EXACT_RUNS = 100  # a posterior in closed form
SAMPLED_RUNS = 12  # a posterior by MCMC
MOST_EFFORT = 64  # times those numbers, for a side that is undecided
MORE_DRAWS = 4  # times a sampler's own cap, for a trial that is untrusted there
CANNOT_RUN = "cannot-run"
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
    "neither (–). Borderline: one side only, but the two are alike in size. Reversed: they go opposite ways. "
    "↓L, ↓M: the learner, or the model, shows the opposite. ?: undecided. n/a: the learner cannot take the design."
)
COLUMNS = ["design", "effect", "learner", "model", "streaming", "batch", "mcse", "verdict", "people", "note"]
COLUMNS += ["streaming_sd", "batch_sd", "streaming_side", "batch_side", "streaming_runs", "batch_runs"]
SHOWN = ["learner", "streaming", "streaming_sd", "batch", "batch_sd", "mcse", "verdict", "note"]

type Results = dict[str, dict[str, Any]]
"""The columns of one learner's rows, by effect."""


def rows(name: str, seed: int) -> list[dict[str, Any]]:
    """One design's rows. An effect's size is the mean of its claims' sizes."""
    jax.clear_caches()  # each design compiles its own programs, and hundreds of them would fill the memory
    return [row for model in MODELS for row in model_rows(name, model, seed)]


def model_rows(name: str, model: str, seed: int) -> list[dict[str, Any]]:
    """Those for the learners of one model, which share a reference."""
    references: dict[int, References] = {}
    found = []
    for learner in (each for each in LEARNERS.values() if each.model and each.model.name == model):
        try:
            results = _until_decided(name, learner, references, seed)
        except InputError as refusal:
            results = {each.name: {"verdict": CANNOT_RUN, "note": str(refusal)} for each in load_design(name).effects}
        for effect, result in results.items():
            place = {"design": name, "effect": effect, "learner": learner.name, "model": model}
            found.append(place | result | {"people": published_results.RESULTS.get((name, effect), "")})
    return found


def _until_decided(name: str, learner: Learner, references: dict[int, References], seed: int) -> Results:
    """The learner's results, with more orders for a side that leaves an effect undecided.

    `references` holds those that have been drawn for its model, by their effort.
    """
    values = learner.values(with_model=True)
    (first,) = _claims(name, seed, 1)
    learner.check(values, first.schedules[0].trials)
    runs = COSTLY_RUNS if is_costly(learner, values, first.schedules[0].trials) else RUNS
    effort = {"streaming": 1, "batch": 1}
    while True:
        measures, outputs = measure_runs(learner, values, _claims(name, seed, runs * effort["streaming"]), seed)
        if (more := effort["batch"]) not in references:
            claims = _claims(name, seed, EXACT_RUNS * more)
            references[more] = reference(load_design(name), claims, learner, values, seed, more)
            references[more].redraw_untrusted(MORE_DRAWS)
        notes = [*streaming.raised(learner, outputs), *references[more].faults()]
        if any(about_learning(learner.name, first.schedules, [each["prediction"][0] for each in outputs])):
            notes.append("training not learned")
        results = _effects(references[more].judge(measures), notes)

        undecided = [each for each in results.values() if each["verdict"] == "undecided"]
        sides = [side for side in effort if any(each[f"{side}_side"] == "undecided" for each in undecided)]
        raised = {side: 4 * effort[side] for side in sides if effort[side] < MOST_EFFORT}
        if not raised or references[more].faults():  # no number of orders mends an untrusted reference
            return results
        effort |= raised


@lru_cache(maxsize=4)  # a design's learners share them
def _claims(name: str, seed: int, runs: int) -> list[Claims]:
    design = load_design(name)
    return [Claims(design, design.schedules("shuffled", seed, run)) for run in range(1, runs + 1)]


def is_costly(learner: Learner, values: Values, trials: Trials) -> bool:
    return learner.random or streaming.state_bytes(learner, values, trials.sizes) > 2**20


def is_exact(learner: Learner) -> bool:
    """Whether its model's posterior has a closed form."""
    return [each.name for each in learner.required_model.samplers[:1]] == ["exact"]


def reference(
    design: Design, claims: list[Claims], learner: Learner, values: Values, seed: int, effort: int = 1
) -> References:
    """The posterior at the trials that the claims rest on, in as many of their runs as its cost and `effort` allow."""
    runs = effort * (EXACT_RUNS if is_exact(learner) else SAMPLED_RUNS)
    only_tests = [np.zeros(0, int)] * len(design.groups)
    references = References(design, claims[:runs], learner, values, Sampling(), seed, only_tests, copies=effort)
    return references.draw(shown=False)


def _effects(judgement: Judgement, notes: list[str]) -> Results:
    found = {}
    rows = pd.DataFrame(judgement.rows())
    for effect, claims in claims_of_effects(judgement.design).items():
        own = rows[claims]
        found[effect] = own[["streaming", "batch", "mcse"]].mean().to_dict() | {
            "verdict": own["effect_verdict"].iloc[0]
        }
        for side, measures in {"streaming": judgement.streaming, "batch": judgement.batch}.items():
            found[effect][f"{side}_sd"] = measures.size[claims].mean(0).std(ddof=1)
            found[effect][f"{side}_runs"] = measures.size.shape[-1]
            found[effect][f"{side}_side"] = together(own[f"{side}_side"])
        limits = dict.fromkeys(row["limit"] for row in own.to_dict("records") if is_limited(row))
        found[effect]["note"] = "; ".join([*notes, *limits, *["unidentified"] * (not own["identified"].all())])
    return found


def effect_names(table: pd.DataFrame) -> pd.Series:
    return table["effect"].where(table["effect"] == table["design"], table["design"] + ": " + table["effect"])


def compact(table: pd.DataFrame) -> pd.DataFrame:
    """A word for each effect (row) and learner (column)."""
    opposite = table["streaming_side"].map({"opposite": "L"}).fillna("") + table["batch_side"].map(
        {"opposite": "M"}
    ).fillna("")
    word = table["verdict"].map(SHORT) + (" ↓" + opposite).where(opposite != "", "")
    words = table.assign(effect=effect_names(table), word=word)
    return words.pivot_table("word", "effect", "learner", aggfunc="first", sort=False).rename_axis(columns=None)
