"""Per-person maximum likelihood for Algorithm 5, against SciPy over a plain NumPy learner.

The people are simulated, unless you name a copy of the inverse base rate data (docs/worked-analysis.md):
`python benchmarks/fitting.py inverse-base-rate.csv`. SciPy is timed on a sample of them.
"""

import sys
import time
import warnings

import numpy as np
from learner import LEARNER, plain
from scipy.optimize import minimize
from timing import report

import cuewise
from cuewise.comparisons.fitting.tasks import STARTS
from cuewise.generative.people import People
from cuewise.generative.trials import Trials

PEOPLE, SAMPLE = 354, 8
FREE = [each for each in LEARNER.parameters if not each.static]


def simulated(rng: np.random.Generator) -> People:
    design = cuewise.load_design("inverse-base-rate-3")
    schedules = [design.schedules(run=run + 1)[0] for run in range(PEOPLE)]
    responses = []
    for each in schedules:
        chances = plain(each.trials, *(one.default * rng.lognormal(0, 0.3) for one in FREE))
        responses.append((rng.random(len(each)) > chances[:, 0]).astype(int))
    return People("simulated", tuple(schedules), np.array(responses))


def by_scipy(trials: Trials, responses: np.ndarray, rng: np.random.Generator) -> float:
    """The best log-likelihood that L-BFGS-B finds, from as many starts and within the same ranges."""
    answered = np.flatnonzero(responses >= 0)

    def cost(position: np.ndarray) -> float:
        chances = plain(trials, *(each.from_unit(place) for each, place in zip(FREE, position, strict=True)))
        return -np.log(chances[answered, responses[answered]]).sum()

    starts = rng.random((int(STARTS.default), len(FREE)))
    return -min(minimize(cost, start, method="L-BFGS-B", bounds=[(0, 1)] * len(FREE)).fun for start in starts)


def main(path: str | None = None) -> None:
    rng = np.random.default_rng(0)
    layout = cuewise.Layout(participant="ppt", cues="abstim", letters=True, stage="phase", response="abresp")
    people = (
        cuewise.load_people(path, layout=layout, missing="none", design="inverse-base-rate-3")
        if path
        else simulated(rng)
    )

    start = time.process_time()  # once, with its compiling and its intervals, as a user would meet it
    with warnings.catch_warnings(action="ignore", category=cuewise.CuewiseWarning):
        ours = cuewise.fit(people, LEARNER).data["log_likelihood"].values[0]
    middle = time.process_time()
    theirs = [by_scipy(people.schedules[index].trials, people.responses[index], rng) for index in range(SAMPLE)]
    baseline = (time.process_time() - middle) * len(people.ids) / SAMPLE

    gains = ours[:SAMPLE] - theirs
    print(f"our log-likelihood less SciPy's, for {SAMPLE} people: from {gains.min():.1e} to {gains.max():.1e}")
    report(f"ml for {len(people.ids)} people ({people.name}), in processor time", middle - start, baseline, 50)


if __name__ == "__main__":
    main(*sys.argv[1:])
