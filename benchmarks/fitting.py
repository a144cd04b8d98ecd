"""Per-person maximum likelihood for Algorithm 5 and for a rival, each against SciPy over a plain NumPy learner.

The people are simulated, unless you name a copy of the inverse base rate data (docs/findings/worked-analysis.md):
`python benchmarks/fitting.py inverse-base-rate.csv`. SciPy is timed on a sample of them.
"""

import sys
import time
import warnings
from collections.abc import Callable

import numpy as np
from learner import LEARNER, plain
from scipy.optimize import minimize
from timing import report

import cuewise
from cuewise.generative.people import People
from cuewise.generative.trials import Trials
from cuewise.inference.learner import Learner
from cuewise.inference.rivals.compact import COMPACT

PEOPLE, SAMPLE = 354, 8
STARTS = 8  # SciPy's; cuewise makes 64
FREE = [each for each in LEARNER.parameters if not each.static]


def plain_compact(trials: Trials, rate: float, attention_rate: float, metric: float, scale: float) -> np.ndarray:
    weight = np.zeros(trials.sizes[:2])
    salience = np.ones(trials.sizes.cues)
    predictions = []
    for x, y, feedback in zip(trials.cues, trials.outcomes, trials.feedback, strict=True):
        gain = np.maximum(salience * x, 0.01)
        norm = (gain**metric).sum() ** (1 / metric)
        attention = gain / norm
        prediction = (attention * x) @ weight
        error = feedback * (y - prediction)
        slope = (x * (weight @ error) - attention ** (metric - 1) * (prediction @ error)) / norm
        salience = np.maximum(salience + attention_rate * x * slope, 0.01)
        weight = weight + rate * np.outer(attention * x, error)
        predictions.append(prediction)
    strength = trials.possible * np.exp(scale * np.array(predictions))
    return strength / strength.sum(1, keepdims=True)


def simulated(rng: np.random.Generator) -> People:
    design = cuewise.load_design("inverse-base-rate-3")
    schedules = [design.schedules(run=run + 1)[0] for run in range(PEOPLE)]
    responses = []
    for each in schedules:
        chances = plain(each.trials, *(one.default * rng.lognormal(0, 0.3) for one in FREE))
        responses.append((rng.random(len(each)) > chances[:, 0]).astype(int))
    return People("simulated", tuple(schedules), np.array(responses))


def by_scipy(
    learner: Learner, loop: Callable, trials: Trials, responses: np.ndarray, rng: np.random.Generator
) -> float:
    """The best log-likelihood that L-BFGS-B finds within the same ranges."""
    free = [each for each in learner.parameters if not each.static]
    answered = np.flatnonzero(responses >= 0)

    def cost(position: np.ndarray) -> float:
        chances = loop(trials, *(each.from_unit(place) for each, place in zip(free, position, strict=True)))
        return -np.log(chances[answered, responses[answered]]).sum()

    starts = rng.random((STARTS, len(free)))
    return -min(minimize(cost, start, method="L-BFGS-B", bounds=[(0, 1)] * len(free)).fun for start in starts)


def race(learner: Learner, loop: Callable, people: People, rng: np.random.Generator) -> None:
    start = time.process_time()  # once, with its compiling and its intervals, as a user would meet it
    with warnings.catch_warnings(action="ignore", category=cuewise.CuewiseWarning):
        ours = cuewise.fit(people, learner).data["log_likelihood"].values[0]
    middle = time.process_time()
    theirs = [
        by_scipy(learner, loop, people.schedules[index].trials, people.responses[index], rng) for index in range(SAMPLE)
    ]
    baseline = (time.process_time() - middle) * len(people.ids) / SAMPLE

    gains = ours[:SAMPLE] - theirs
    print(f"our log-likelihood less SciPy's, for {SAMPLE} people: from {gains.min():.1e} to {gains.max():.1e}")
    report(
        f"{learner.name} by ml for {len(people.ids)} people ({people.name}), in processor time",
        middle - start,
        baseline,
        50,
    )


def main(path: str | None = None) -> None:
    rng = np.random.default_rng(0)
    layout = cuewise.Layout(participant="ppt", cues="abstim", letters=True, stage="phase", response="abresp")
    people = (
        cuewise.load_people(path, layout=layout, missing="none", design="inverse-base-rate-3")
        if path
        else simulated(rng)
    )
    race(LEARNER, plain, people, rng)
    race(COMPACT, plain_compact, people, rng)


if __name__ == "__main__":
    main(*sys.argv[1:])
