"""Search the extensions' posteriors for highlighting and the inverse base rate effect.

`cuewise adequacy` searches a learner. This does the same, more coarsely, for the model behind it. A point's score is
the smaller of the effect's two claims, each averaged over orders, so it is positive only if both hold.
"""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import qmc

import cuewise

PRIOR = {"precision_shape": (2, 12), "precision_rate": (0.01, 10)}
LINEAR = PRIOR | {"noise_variance": (0.01, 10)}
RANGES = {
    "drifting-attention": LINEAR | {"drift_variance": (0.0001, 1)},
    "change-point-attention": LINEAR | {"change_probability": (0.0001, 0.5)},
    "sparse-attention": LINEAR | {"slab_probability": (0.01, 1)},
    "probit-attention": PRIOR,
}
SEARCHES = [  # with the orders for each point; one is enough for a posterior that ignores order
    ("drifting-attention", "highlighting", 4),
    ("change-point-attention", "highlighting", 4),
    ("drifting-attention", "inverse-base-rate", 4),
    ("change-point-attention", "inverse-base-rate", 4),
    ("sparse-attention", "inverse-base-rate", 1),
    ("probit-attention", "inverse-base-rate", 1),
]
POINTS, BEST, FRESH_ORDERS = 32, 2, 20


def sizes(learner, design, point, seeds):
    """Both sides of each claim, for those seeds whose reference is trusted."""
    sharpest = {} if learner == "probit-attention" else {"response_scale": 10}
    # No verdict is needed, so the widest margin spares the draws that would decide one.
    options = {"parameters": point | sharpest, "at": [], "margin": 0.99, "target_mcse": 0.02, "max_draws": 16_000}
    results = [cuewise.compare(design, learner, seed=seed, runs=1, **options) for seed in seeds]
    table = pd.concat(each.effects.assign(trusted=each.trusted) for each in results)
    return table[table["trusted"] & (table["effect"] == design)].groupby("claim")[["streaming", "batch"]]


def search(learner, design, orders):
    names, (low, high) = list(RANGES[learner]), np.transpose(list(RANGES[learner].values()))
    places = np.r_[qmc.Sobol(len(names), rng=0).random(POINTS), list(product([0, 1], repeat=len(names)))]
    points = pd.DataFrame(low * (high / low) ** places, columns=names).to_dict("records")
    scores = pd.Series([sizes(learner, design, point, range(orders)).mean()["batch"].min() for point in points])
    print(f"\n{learner} on {design}: {scores.count()} of {len(points)} points have a trusted reference.")
    print(f"Their scores run from {scores.min():.3f} to {scores.max():.3f}. The best, on fresh orders:")
    for best in scores.nlargest(BEST).index:
        fresh = sizes(learner, design, points[best], range(orders, orders + FRESH_ORDERS))
        print(", ".join(f"{name}={value:.3g}" for name, value in points[best].items()))
        print(fresh.agg(["mean", "sem", "count"]).round(3).to_string(), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", cuewise.CuewiseWarning)  # untrusted references are counted instead
    for each in SEARCHES:
        search(*each)
