"""Ten times the trials, orders or people should take at most ten times as long. Each time is that of compiled code.

A learner that replays its trials, as `particles` does for its `moves`, is asked to remember them, and is left out.
"""

import warnings
from functools import partial

import numpy as np
from fitting import simulated
from timing import at_most, seconds

import cuewise
from cuewise.generative.people import People

LEARNERS = {
    "bayesian-derived-attention": {},
    "mean-field:shared-variance": {},
    "assumed-density:drifting-regression": {},
    "particles:change-point-shared-variance": {"moves": 0, "particles": 100},
    "local-map:clustering": {},
}


def simulating(learner: str, repeats: int, runs: int) -> float:
    stage = f'[[stage]]\nrepeat = {repeats}\ntrials = ["A.B -> I", "A.C -> II", "B -> I", "C -> II"]'
    design = cuewise.parse_design(stage)
    return seconds(partial(cuewise.simulate, design, learner, parameters=LEARNERS[learner], runs=runs), repeats=1)


def fitting(everyone: People, count: int) -> float:
    people = People(everyone.name, everyone.schedules[:count], everyone.responses[:count])
    return seconds(partial(cuewise.fit, people, "rescorla-wagner"), repeats=1)


def main() -> None:
    warnings.simplefilter("ignore", cuewise.CuewiseWarning)
    for learner in LEARNERS:
        usual = simulating(learner, repeats=20, runs=10)
        at_most(f"{learner}, 800 trials against 80", simulating(learner, repeats=200, runs=10), usual, 10)
        at_most(f"{learner}, 100 orders against 10", simulating(learner, repeats=20, runs=100), usual, 10)
    everyone = simulated(np.random.default_rng(0))
    at_most("a fit, 350 people against 35", fitting(everyone, 350), fitting(everyone, 35), 10)


if __name__ == "__main__":
    main()
