"""Prints the seconds that the explorer's server takes, from a slider's move to all the new figures."""

from statistics import median
from time import perf_counter

import matplotlib
import numpy as np

import cuewise
from cuewise.explorer import answers

DESIGN = cuewise.load_design("learned-predictiveness").source


def move(value: float) -> float:
    """What the page asks for, in its order."""
    request = {"design": DESIGN, "learner": "bayesian-derived-attention", "parameters": {"precision_rate": value}}
    start = perf_counter()
    answers.design(request)
    for name in answers.run(request)["figures"]:
        answers.figure(request | {"name": name})
    return perf_counter() - start


if __name__ == "__main__":
    matplotlib.use("agg")
    print(median(map(move, np.geomspace(0.1, 2, 21))))
