"""The spike-and-slab posterior on the inverse base rate design, by quadrature, for sizes too small for MCMC to settle.

The design's two copies share no cue, so one will do: I.PC → C 45 times and I.PR → R 15 times, among four outcomes.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import qmc

TRAINED, COUNTS = np.array([[1, 1, 0], [1, 0, 1]]), np.array([45, 15])  # the cues are I, PC and PR
XX, XY = TRAINED.T * COUNTS @ TRAINED, np.c_[TRAINED.T * COUNTS, np.zeros((3, 2))]
LOW, HIGH = np.array([2, 0.01, 0.01, 0.01]), np.array([12, 10, 10, 1])


def sizes(shape, rate, noise, slab, scale=10, points=40):
    """Those of `PC.PR: R > C` and of `I: C > R`."""
    logs = np.linspace(np.log(rate / shape) - 3, max(np.log(rate / shape), 0) + 6, points)  # of τ²
    variances, prior = np.r_[0, np.exp(logs)], np.r_[1 - slab, slab * softmax(-shape * logs - rate * np.exp(-logs))]
    grid = np.indices([points + 1] * 3).reshape(3, -1).T
    grid = grid[prior[grid].all(1)]
    sd = np.sqrt(variances[grid])[..., None]  # weights are taken in these units, so that a variance may be 0
    precision, evidence = np.eye(3) + sd * XX / noise * sd.mT, sd * XY / noise
    mean = np.linalg.solve(precision, evidence)
    fit = ((evidence * mean).sum((1, 2)) - XY.shape[1] * np.linalg.slogdet(precision)[1]) / 2
    weight = np.tensordot(softmax(fit + np.log(prior[grid]).sum(1)), sd * mean, 1)
    conflicting, alone = softmax(scale * (weight[1] + weight[2])), softmax(scale * weight[0])
    return conflicting[1] - conflicting[0], alone[0] - alone[1]


def effect(place):
    return sizes(*LOW * (HIGH / LOW) ** place)[0]


if __name__ == "__main__":
    places = qmc.Sobol(4, rng=1).random(512)
    found = np.array([effect(place) for place in places])
    print(f"The effect exceeds .001 at {(found > 0.001).mean():.1%} of {len(places)} points.")
    best = minimize(lambda place: -effect(place), places[found.argmax()], bounds=[(0, 1)] * 4)
    print(f"Its greatest size is {-best.fun:.3f}, at α, β, σ², π = {(LOW * (HIGH / LOW) ** best.x).round(2)}.")
    print("At 3, 9, .5, .6 the two sizes are {:.3f} and {:.3f}.".format(*sizes(3, 9, 0.5, 0.6)))
