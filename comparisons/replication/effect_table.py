"""Every learner against every built-in effect, beside the posterior of its model, at the default parameters."""

from typing import Any

import jax
import numpy as np
import pandas as pd

from cuewise.comparisons.references import References, Sampling
from cuewise.comparisons.replication import people
from cuewise.comparisons.simulation import run_groups
from cuewise.generative.errors import InputError
from cuewise.generative.loading import load_design
from cuewise.inference import streaming
from cuewise.inference.registry import LEARNERS, MODELS

CANNOT_RUN = "cannot-run"
SHORT = {
    "in-the-model": "both",
    "only-in-approximation": "learner",
    "only-in-model": "model",
    "reversed": "reversed",
    "in-neither": "–",
    "undecided": "?",
    CANNOT_RUN: "n/a",
}
KEY = (
    "Who shows the effect: both the learner and its model's posterior; the learner alone; the model alone; or "
    "neither (–). Reversed: they go opposite ways. ?: undecided. n/a: the learner cannot take the design. "
    "A particle learner's entry is one random run."
)
COLUMNS = ["design", "effect", "learner", "model", "streaming", "batch", "mcse", "verdict", "people", "note"]


def rows(name: str, seed: int) -> list[dict[str, Any]]:
    """One design's rows. An effect's size is the mean of its claims' sizes."""
    jax.clear_caches()  # each design compiles its own programs, and hundreds of them would fill the memory
    return [row for model in MODELS for row in model_rows(name, model, seed)]


def model_rows(name: str, model: str, seed: int) -> list[dict[str, Any]]:
    """Those for the learners of one model, which share a reference."""
    design, found = load_design(name), []
    schedules, references = design.schedules("listed", seed), None
    for learner in (each for each in LEARNERS.values() if each.model.name == model):
        values = learner.values(with_model=True)
        try:
            beliefs = run_groups(learner, values, [schedules], seed)
            only_tests = [np.zeros(0, int)] * len(schedules)
            references = references or References(
                design, schedules, learner, values, Sampling(), seed, only_tests
            ).draw(progress=False)
        except InputError as refusal:
            results = {each.name: {"verdict": CANNOT_RUN, "note": str(refusal)} for each in design.effects}
        else:
            claims = pd.DataFrame(references.effects([each["probability"][0] for each in beliefs]))
            notes = [*streaming.raised(learner, beliefs), *references.faults()]
            notes += ["one random run"] * learner.random
            results = {
                effect: own[["streaming", "batch", "mcse"]].mean().to_dict()
                | {"verdict": own["effect_verdict"].iloc[0]}
                | {"note": "; ".join(notes + ["unidentified"] * (not own["identified"].all()))}
                for effect, own in claims.groupby("effect", sort=False)
            }
        for effect, result in results.items():
            place = {"design": name, "effect": effect, "learner": learner.name, "model": model}
            found.append(place | result | {"people": people.RESULTS.get((name, effect), "")})
    return found


def effect_names(table: pd.DataFrame) -> pd.Series:
    return table["effect"].where(table["effect"] == table["design"], table["design"] + ": " + table["effect"])


def compact(table: pd.DataFrame) -> pd.DataFrame:
    """A word for each effect (row) and learner (column)."""
    words = table.assign(effect=effect_names(table), word=table["verdict"].map(SHORT))
    return words.pivot_table("word", "effect", "learner", aggfunc="first", sort=False).rename_axis(columns=None)
