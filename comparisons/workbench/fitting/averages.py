"""People's responses and each learner's, averaged: along learning curves, and for each kind of test trial.

A learner is always averaged over the same trials as the people are: those that they answered. Each person is averaged
first, so standard errors and n are those of people.
"""

import math

import numpy as np
import pandas as pd
import xarray as xr

from cuewise.generative.trials import Array

PEOPLE = "people"
CHOICE = "choice"  # the two measures
RATING = "rating"
ACCURACY = "accuracy"  # the one series of a learning curve for choices
MAX_POINTS = 40  # on a learning curve; beyond that, trials are taken in blocks
MAX_SERIES = 4  # kinds of trial whose ratings get curves of their own


def sources(data: xr.Dataset) -> list[str]:
    return [PEOPLE, *map(str, data["learner"].values)]


def _rows(data: xr.Dataset, chosen: Array, values: Array, measure: str, response: Array) -> pd.DataFrame:
    """`values` (source, person, trial) on the `chosen` trials, indexed by what those were."""
    person, trial = np.nonzero(chosen)
    levels = {
        "measure": measure,
        "stage": data["stage"].values[chosen],
        "cues": data["cues"].values[chosen],
        "response": np.broadcast_to(response, chosen.shape)[chosen],
        "condition": data["condition"].values[chosen] if "condition" in data else "",
        "person": person,
        "trial": trial,
    }
    return pd.DataFrame(values[:, chosen].T, pd.MultiIndex.from_frame(pd.DataFrame(levels)), sources(data))


def shares(data: xr.Dataset) -> Array:
    """People's choices as indicators, and then each learner's probabilities (source, person, trial, answer)."""
    made = data["response"].values[..., None] == np.arange(data.sizes["answer"])
    return np.concatenate([made[None], data["probability"].values])


def _ratings(data: xr.Dataset, chosen: Array) -> list[pd.DataFrame]:
    if "rating" not in data:
        return []
    values = np.concatenate([data["rating"].values[None], data["expected_rating"].values])
    names = np.array([f"rating of {name}" for name in data["outcome"].values], object)
    return [_rows(data, chosen & ~np.isnan(values[0]), values, RATING, names[data["rated"].values])]


def _in_order(data: xr.Dataset, table: pd.DataFrame) -> pd.DataFrame:
    """Sorted as the design lists its trials; without a design, as the table first shows them."""
    every = pd.DataFrame({name: data[name].values.ravel() for name in ("stage", "cues")})
    if "listed" in data:
        every = every.iloc[np.argsort(data["listed"].values, axis=None, kind="stable")]
    ranks = {"stage": every["stage"].unique()}
    if "condition" in data:
        ranks["condition"] = pd.unique(data["condition"].values.ravel())
    index = table.index.to_frame(index=False)
    keys = {name: pd.Index(names).get_indexer(index[name]) for name, names in ranks.items()}
    kinds = pd.MultiIndex.from_frame(every.drop_duplicates())
    kind = kinds.get_indexer(pd.MultiIndex.from_frame(index[["stage", "cues"]]))
    return table.iloc[np.lexsort([keys.get("condition", 0 * kind), kind, keys["stage"]])]


def at_tests(data: xr.Dataset) -> pd.DataFrame:
    """Each person's share of each choice, and mean rating, for each kind of trial without feedback."""
    chosen = shares(data)
    tests = ~data["feedback"].values
    offered = (chosen > 0).any(0) & (tests & (data["response"].values >= 0))[..., None]
    parts = [
        _rows(data, offered[..., index], chosen[..., index], CHOICE, str(answer))
        for index, answer in enumerate(data["answer"].values)
    ]
    rows = _in_order(data, pd.concat(parts + _ratings(data, tests)))
    return rows.groupby(level=["measure", "stage", "cues", "response", "condition", "person"], sort=False).mean()


def in_training(data: xr.Dataset) -> pd.DataFrame:
    """On each trial with feedback: whether the choice was the outcome that followed, and the rating."""
    feedback = data["feedback"].values
    accuracy = (shares(data) * data["correct"].values).sum(-1)
    choices = _rows(data, feedback & (data["response"].values >= 0), accuracy, CHOICE, ACCURACY)
    return _in_order(data, pd.concat([choices, *_ratings(data, feedback)]))


def over_people(by_person: pd.DataFrame) -> pd.DataFrame:
    """The mean for people and for each learner, with people's standard error and number."""
    kinds = by_person.groupby(level=[name for name in by_person.index.names if name != "person"], sort=False)
    table = kinds.mean()
    table.insert(1, "se", kinds[PEOPLE].sem(), allow_duplicates=True)
    table.insert(2, "n", kinds.size(), allow_duplicates=True)
    return table


def curves(data: xr.Dataset) -> pd.DataFrame:
    """The learning curves, with a row for each point."""
    rows = in_training(data)
    points = rows.index.to_frame(index=False)
    points["series"] = ""
    points["middle"] = 0.0
    for (measure, stage), of_stage in points.groupby(["measure", "stage"]):
        within = (data["stage"].values == stage).cumsum(1)[of_stage["person"], of_stage["trial"]]
        block = math.ceil(within.max() / MAX_POINTS)
        points.loc[of_stage.index, "middle"] = (within - 1) // block * block + (block + 1) / 2
        points.loc[of_stage.index, "series"] = ACCURACY if measure == CHOICE else _series(data, of_stage)
    levels = points[["measure", "stage", "condition", "series", "middle", "person"]].rename(columns={"middle": "trial"})
    by_person = rows.set_axis(pd.MultiIndex.from_frame(levels)).groupby(level=list(levels), sort=False).mean()
    table = over_people(by_person)
    curve = table.groupby(level=list(levels)[:4], sort=False).ngroup()
    return table.iloc[np.lexsort([table.index.get_level_values("trial"), curve])]


def _series(data: xr.Dataset, points: pd.DataFrame) -> Array:
    """Ratings get a curve for each kind of trial or, among many kinds, for whether the rated outcome then came."""
    kinds = points["cues"] + ", " + points["response"] if points["response"].nunique() > 1 else points["cues"]
    if kinds.nunique() <= MAX_SERIES:
        return kinds.to_numpy()
    cell = points["person"], points["trial"]
    came = data["size"].values[(*cell, data["rated"].values[cell])] != 0
    return np.where(came, "the outcome came", "it did not")


def as_table(averages: pd.DataFrame, data: xr.Dataset) -> pd.DataFrame:
    """Without the levels that say nothing about these data."""
    idle = ["measure"] if "condition" in data else ["measure", "condition"]
    return averages.droplevel(idle).reset_index(allow_duplicates=True)
