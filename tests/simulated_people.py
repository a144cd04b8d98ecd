"""Simulated people for the tests of fitting, from a delta rule that shares no code with cuewise's."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import softmax

import cuewise

RULE = "rescorla-wagner"
CUES = {"A": [1, 0, 0], "B": [0, 1, 0], "A.C": [1, 0, 1], "B.C": [0, 1, 1]}
OUTCOMES = ["I", "II"]


def chances(rows, rate, response_scale, lapse=0.0):
    weights, found = np.zeros((3, 2)), []
    for cues, outcome in zip(rows["cues"], rows["outcome"], strict=True):
        found.append(CUES[cues] @ weights)
        if outcome != "?":
            weights += rate * np.outer(CUES[cues], np.equal(OUTCOMES, outcome) - found[-1])
    return (1 - lapse) * softmax(response_scale * np.array(found), 1) + lapse / 2


def log_likelihood(rows, *parameters):
    made = np.equal.outer(rows["response"].to_numpy(object), OUTCOMES)
    return np.log(chances(rows, *parameters)[made]).sum()


def crowd(parameters, trials=40, seed=0):
    """A person for each (rate, response_scale). Their lengths differ, and each misses one response."""
    rng, people = np.random.default_rng(seed), []
    for index, own in enumerate(parameters):
        cues = rng.choice(list(CUES), trials - index % 3)
        first = rng.random(len(cues)) < [0.85 if each[0] == "A" else 0.15 for each in cues]
        rows = pd.DataFrame({"participant": f"{index:03}", "cues": cues, "outcome": np.where(first, *OUTCOMES)})
        rows.loc[len(rows) - 4 :, "outcome"] = "?"
        rows["response"] = np.where(rng.random(len(rows)) < chances(rows, *own)[:, 0], *OUTCOMES)
        rows.loc[2, "response"] = ""
        people.append(rows)
    return pd.concat(people, ignore_index=True)


def quietly(work, *arguments, **options):
    """A result keeps its warnings in its summary, where the tests that care look for them."""
    with warnings.catch_warnings(action="ignore", category=cuewise.CuewiseWarning):
        return work(*arguments, **options)


def fit(*arguments, **options):
    return quietly(cuewise.fit, *arguments, **options)


def said(result):
    return "\n".join(result.summary["warnings"])
