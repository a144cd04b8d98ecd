"""The explorer's server, from a slider's move to all the new figures: `benchmarks/slider.py [PYTHON_OF_58f8650]`.

It prints the median seconds of 21 moves. Given that release, it runs both in turn a few times, and compares them.
"""

import subprocess
import sys
from statistics import median
from time import perf_counter

import matplotlib
import numpy as np
from timing import report

import cuewise
from cuewise.explorer import answers

DESIGN = cuewise.load_design("learned-predictiveness").source
ROUNDS = 3


def move(value: float) -> float:
    """What the page asks for, in its order."""
    request = {"design": DESIGN, "learner": "bayesian-derived-attention", "parameters": {"precision_rate": value}}
    start = perf_counter()
    answers.design(request)
    for name in answers.run(request)["figures"]:
        answers.figure(request | {"name": name})
    return perf_counter() - start


def seconds_under(python: str) -> float:
    return float(subprocess.run([python, __file__], capture_output=True, check=True).stdout)


def main(release: str | None = None) -> None:
    if release:
        rounds = [(seconds_under(sys.executable), seconds_under(release)) for _ in range(ROUNDS)]
        ours, theirs = np.median(rounds, 0)
        report("a slider's move", ours, theirs, 3)
    else:
        matplotlib.use("agg")
        print(median(map(move, np.geomspace(0.1, 2, 21))))


if __name__ == "__main__":
    main(*sys.argv[1:])
