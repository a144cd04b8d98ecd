"""Every learner with a model against every built-in effect, beside its posterior, at the default parameters."""

from typing import Any

import jax
import numpy as np
import pandas as pd

from cuewise.comparisons.replication import published_results
from cuewise.comparisons.runs import judged_orders, measure_runs
from cuewise.comparisons.trial_by_trial.adaptive_sampling import References
from cuewise.comparisons.trial_by_trial.draw_budget import Sampling
from cuewise.comparisons.verdicts.claim_sizes import Claims, Judgement, claims_of_effects
from cuewise.comparisons.verdicts.rules import together
from cuewise.comparisons.verdicts.verdict_cautions import about_learning, is_limited
from cuewise.generative.designs.design import Design
from cuewise.generative.errors import InputError
from cuewise.generative.readers.load_design import load_design
from cuewise.generative.trials import Trials
from cuewise.inference import streaming
from cuewise.inference.learner import Learner
from cuewise.inference.registry import LEARNERS, MODELS

RUNS = 1000  # orders; what costs more gets only the first of them:
COSTLY_RUNS = 40  # a learner with particles, or a state of over a megabyte
EXACT_RUNS = 100  # a posterior in closed form
SAMPLED_RUNS = 12  # a posterior by MCMC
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
COLUMNS += ["streaming_sd", "batch_sd", "streaming_side", "batch_side"]
SHOWN = ["learner", "streaming", "streaming_sd", "batch", "batch_sd", "mcse", "verdict", "note"]


def rows(name: str, seed: int) -> list[dict[str, Any]]:
    """One design's rows. An effect's size is the mean of its claims' sizes."""
    jax.clear_caches()  # each design compiles its own programs, and hundreds of them would fill the memory
    return [row for model in MODELS for row in model_rows(name, model, seed)]


def model_rows(name: str, model: str, seed: int) -> list[dict[str, Any]]:
    """Those for the learners of one model, which share a reference."""
    design = load_design(name)
    claims = [Claims(design, each) for each in judged_orders(design, "shuffled", seed, RUNS)]
    references = None
    found = []
    for learner in (each for each in LEARNERS.values() if each.model and each.model.name == model):
        values = learner.values(with_model=True)
        try:
            measures, outputs = measure_runs(
                learner, values, claims[: _runs(learner, claims[0].schedules[0].trials)], seed
            )
            references = references or _reference(design, claims, learner, seed)
        except InputError as refusal:
            results = {each.name: {"verdict": CANNOT_RUN, "note": str(refusal)} for each in design.effects}
        else:
            notes = [*streaming.raised(learner, outputs), *references.faults()]
            if any(about_learning(learner.name, claims[0].schedules, [each["prediction"][0] for each in outputs])):
                notes.append("training not learned")
            results = _effects(references.judge(measures), notes)
        for effect, result in results.items():
            place = {"design": name, "effect": effect, "learner": learner.name, "model": model}
            found.append(place | result | {"people": published_results.RESULTS.get((name, effect), "")})
    return found


def _runs(learner: Learner, trials: Trials) -> int:
    values = learner.values()
    learner.check(values, trials)
    return COSTLY_RUNS if learner.random or streaming.state_bytes(learner, values, trials.sizes) > 2**20 else RUNS


def _reference(design: Design, claims: list[Claims], learner: Learner, seed: int) -> References:
    runs = EXACT_RUNS if learner.required_model.samplers[0].name == "exact" else SAMPLED_RUNS
    only_tests = [np.zeros(0, int)] * len(design.groups)
    values = learner.values(with_model=True)
    return References(design, claims[:runs], learner, values, Sampling(), seed, only_tests).draw(shown=False)


def _effects(judgement: Judgement, notes: list[str]) -> dict[str, dict[str, Any]]:
    found = {}
    rows = pd.DataFrame(judgement.rows())
    for effect, claims in claims_of_effects(judgement.design).items():
        own = rows[claims]
        found[effect] = own[["streaming", "batch", "mcse"]].mean().to_dict() | {
            "verdict": own["effect_verdict"].iloc[0]
        }
        for side, measures in {"streaming": judgement.streaming, "batch": judgement.batch}.items():
            found[effect][f"{side}_sd"] = measures.size[claims].mean(0).std(ddof=1)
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
