"""From draws of the clusters to the clustering model's prediction.

A trial's cues are themselves evidence about the clusters z, so the prediction is a ratio of posterior means,
E[P(cues, outcome | z)] / E[P(cues | z)], and not the mean of each draw's own ratio.
"""

from cuewise.generative.trials import Array
from cuewise.inference.model import Draws
from cuewise.inference.resampling import resample_chains, take_draws


def prediction_draws(joint: Array, cue_probability: Array) -> Draws:
    """From P(cues, outcome | z) (outcome, chain, draw) and P(cues | z) (chain, draw)."""
    weight = cue_probability / cue_probability.mean()
    given_clusters = joint / cue_probability
    ratio = (weight * given_clusters).mean((1, 2), keepdims=True)
    # The ratio, linearised: these average to it, and their Monte Carlo error is that of the delta method.
    linear = ratio + weight * (given_clusters - ratio)
    variance = (weight * (given_clusters - ratio) ** 2).mean((1, 2)) - linear.var((1, 2))

    # Repeating each draw by its weight, in order, gives chains of P(outcome | cues, z) given the cues as well.
    return Draws(take_draws(given_clusters, resample_chains(weight)), linear, variance)
