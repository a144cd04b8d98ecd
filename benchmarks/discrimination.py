"""What `discriminate` finds, and how well: `benchmarks/discrimination.py [gaps] [time] [search] [power]`."""

import sys
import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from timing import process

import cuewise
from cuewise.comparisons.workbench.discrimination import gaps, power
from cuewise.comparisons.workbench.discrimination.accounts import read_pair
from cuewise.comparisons.workbench.discrimination.changes import changed
from cuewise.comparisons.workbench.discrimination.discriminate import EVALUATIONS
from cuewise.comparisons.workbench.discrimination.drafts import DesignSpace, Draft
from cuewise.comparisons.workbench.discrimination.search import KEPT, Objective, search
from cuewise.comparisons.workbench.discrimination.sequences import Shuffles, of_drafts

SEEDS = range(5)
ALGORITHM_5 = "bayesian-derived-attention"
PAIRS = [  # each with any parameters that it sets
    (ALGORITHM_5, "posterior", None),
    (ALGORITHM_5, "bayesian-regression", None),
    (ALGORITHM_5, ALGORITHM_5, {"against.variance": "conditional"}),
    ("kalman", "diagonal-kalman", None),
    ("exit", "le-pelley", None),
]
SPACE = DesignSpace.fresh(cues=3, outcomes=2, trials=24, stages=3, fixed=False)
AHEAD = 16  # changes that hill climbing scores at once; those after the first that it takes are not counted


def confirmed_gaps() -> None:
    for fixed_order in (False, True):
        for seed in SEEDS:
            start = time.process_time()
            found = cuewise.discriminate(ALGORITHM_5, fixed_order=fixed_order, built_in=False, seed=seed)
            results = found.summary["results"]
            print(
                f"fixed order {fixed_order}, seed {seed}: {found.gap:.3f} ({results['se']:.3f}), listed "
                f"{results['listed_gap']:.3f}, in {time.process_time() - start:.0f} processor seconds"
            )
    for pair in (("kalman", "diagonal-kalman"), (ALGORITHM_5, ALGORITHM_5), ("bayesian-regression", "posterior")):
        found = cuewise.discriminate(*pair, built_in=False)
        print(f"{' against '.join(pair)}: {found.gap:.3g}, differs {found.differs}")


def whole_process() -> None:
    seconds, gigabytes = process("discriminate")
    print(f"the whole command, with nothing cached: {seconds:.0f} s, {gigabytes:.1f} GB")


def random_designs(objective: Objective, evaluations: int, seed: int) -> list[Draft]:
    rng = np.random.default_rng(seed)
    drafts = [SPACE.random(rng) for _ in range(evaluations)]
    scores = np.concatenate([objective.scores(drafts[start : start + 256]) for start in range(0, evaluations, 256)])
    return [drafts[place] for place in np.argsort(-scores)[:KEPT]]


def hill_climbing(objective: Objective, evaluations: int, seed: int) -> list[Draft]:
    """The search's own changes and score. A change is kept if it is no worse."""
    rng = np.random.default_rng(seed)
    here = SPACE.random(rng)
    (height,) = objective.scores([here])
    path = {height: here}
    while evaluations > 1:
        tried = [each for each in (changed(here, SPACE, rng) for _ in range(AHEAD)) if each != here][: evaluations - 1]
        for draft, score in zip(tried, objective.scores(tried), strict=True):
            evaluations -= 1
            if score >= height:
                here = path[score] = draft
                height = score
                break
    return list(path.values())[-KEPT:]


def our_search(objective: Objective, evaluations: int, seed: int) -> list[Draft]:
    return search(objective.pair, SPACE, evaluations, seed)[0]


def fresh_gap(method: Callable, names: tuple, evaluations: int, seed: int) -> float:
    """The gap, on 400 orders, of the method's finalist that does best on 96 others."""
    rng = np.random.default_rng([1, seed])
    pair, _ = read_pair(*names, None, None, SPACE.one_trial())
    objective = Objective.first(pair, SPACE, rng)
    finalists = method(objective, evaluations, seed)
    best = finalists[objective.afresh(rng, final=True).scores(finalists).argmax()]
    return gaps.rough_gaps(pair, of_drafts([best], SPACE, Shuffles.draw(SPACE, 400, rng)), objective.points).gap[0]


def against_baselines() -> None:
    for names in PAIRS:
        for method in (our_search, hill_climbing, random_designs):
            found = np.array([fresh_gap(method, names, int(EVALUATIONS.default), seed) for seed in SEEDS])
            print(f"{names}, {method.__name__}: mean {found.mean():.4f} of {found.round(4)}")


def simulated_table(design: cuewise.Design, truth: str, values: dict, people: int, seed: int) -> pd.DataFrame:
    """A table of people whose choices are drawn from what `simulate` gives, each in an order of their own."""
    data = cuewise.simulate(design, truth, parameters=values, runs=people, seed=seed).data.squeeze("group")
    chances = data["probability"].transpose("run", "trial", "outcome").values
    answers = np.random.default_rng(seed).multinomial(1, chances).argmax(-1)
    rows = []
    for person, own in enumerate(answers):
        (schedule,) = design.schedules(seed=seed, run=person + 1)
        for trial, answer in enumerate(own):
            came = schedule.trials.outcomes[trial].argmax()
            outcome = design.outcomes[came] if schedule.trials.feedback[trial].any() else "?"
            rows.append((person, schedule.stages[trial], schedule.labels[trial], outcome, design.outcomes[answer]))
    table = pd.DataFrame(rows, columns=["participant", "stage", "cues", "outcome", "response"])
    return table.assign(options=".".join(design.outcomes))


def power_by_fit(found: cuewise.Discrimination, other: str, experiments: int, sizes: int) -> None:
    """Simulate experiments, fit each with `fit`, and count those with strong evidence."""
    inputs = found.summary["inputs"]
    truth = inputs["learner"]
    values = found.summary["results"]["parameters"]["learner"]
    fixed = {f"{truth}.{name}": value for name, value in values.items()}
    if not inputs["vary"]:
        fixed |= {f"{other}.{name}": value for name, value in inputs["against_fixed"].items()}
    curve = found.power[found.power["truth"] == found.power["truth"].iloc[0]]
    for wanted in np.linspace(0.8, 0.3, sizes):
        row = curve.iloc[abs(curve["power"] - wanted).argmin()]
        table = simulated_table(found.design, truth, values, experiments * row["people"], seed=1)
        table["experiment"] = table["participant"] // row["people"]
        if inputs["vary"]:
            options = {"method": "pooled", "parameters": fixed, "score": "test"}
            fits = [cuewise.fit(own, [truth, other], **options).fits for _, own in table.groupby("experiment")]
        else:  # with nothing free, one fit scores every experiment
            fits = [cuewise.fit(table, [truth, other], parameters=fixed, score="test").fits]
        scores = pd.concat(fits)
        experiment = scores["participant"].astype(int) // row["people"]
        totals = scores.pivot_table("log_likelihood", experiment.values, "learner", "sum")
        share = (totals[truth] - totals[other] > power.STRONG).mean()
        error = np.hypot(np.sqrt(row["power"] * (1 - row["power"]) / experiments), row["se"])
        print(f"{truth} against {other}, {row['people']} people: {row['power']:.3f}; by fit {share:.3f} ({error:.3f})")


def power_curves() -> None:
    power_by_fit(cuewise.discriminate(ALGORITHM_5, built_in=False), "posterior:shared-variance", 200, 2)
    found = cuewise.discriminate("diagonal-kalman", "rescorla-wagner", vary={"response_scale": (2, 5)}, built_in=False)
    power_by_fit(found, "rescorla-wagner", 60, 2)


if __name__ == "__main__":
    warnings.simplefilter("ignore", cuewise.CuewiseWarning)
    parts = {"gaps": confirmed_gaps, "time": whole_process, "search": against_baselines, "power": power_curves}
    for name in sys.argv[1:] or parts:
        parts[name]()
