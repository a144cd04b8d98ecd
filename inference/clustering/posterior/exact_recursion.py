"""The clustering model's exact posterior, by dynamic programming over the counts of each type of trial.

Trials of one type are interchangeable, so a cluster is described by a vector s of counts, and the data by a
vector n. With concentration a, let φ(s) = a · (|s| − 1)! · P(the features of s) / Π s_i!. Then z(n), the sum over
all partitions divided by Π n_i!, obeys

    |n| · z(n) = Σ_{0 < s ≤ n} |s| · φ(s) · z(n − s),    z(0) = 1

and the posterior expects φ(s) · z(n − s) / z(n) clusters of description s. The number of clusters, co-assignment
and both parts of the prediction are sums over clusters, so their means follow.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from math import prod

import numpy as np
from scipy.special import betaln, gammaln

from cuewise.generative.errors import InputError, argument
from cuewise.generative.models.clustering import Tallies, concentration, cue_pairs, is_exclusive
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array, Trials
from cuewise.inference.clustering.posterior import assumptions
from cuewise.inference.clustering.posterior.draws import prediction_draws
from cuewise.inference.model import CHAINS, Draws, Model, Posterior, Sampler
from cuewise.inference.reference.trial_types import same_evidence, trial_types

MAX_DESCRIPTIONS = 50_000
MAX_WORK = 2e9  # terms of the recursion, times the statistics that each carries


class Recursion:
    """The recursion for all counts up to `most`. A vector of counts is known by its place in counting order."""

    def __init__(self, parameters: Values, types: Trials, most: Array) -> None:
        self.concentration = concentration(parameters["coupling"])
        self.exclusive = is_exclusive(types.sizes.outcomes, parameters["outcome_coding"])
        self.places = np.arange(prod(most + 1)).reshape(most + 1)
        self.counts = np.array(list(np.ndindex(*(most + 1))), int)
        self.tallies = size, cues, _, _ = Tallies.of(types).grouped(self.counts)
        self.log_weight = np.log(self.concentration) + gammaln(np.maximum(size, 1)) + self._log_features()
        self.log_weight -= gammaln(self.counts + 1).sum(1)
        # What a cluster adds to the number of clusters, and to the pairs of cues within clusters.
        self.adds = np.c_[size > 0, (cues[:, :, None] * cues[:, None, :]).reshape(len(size), -1)]

        self.log_z = np.zeros(len(size))
        self.means = np.zeros(self.adds.shape)
        for whole in range(1, len(size)):
            parts = self.parts(whole)
            logs = self.log_weight[parts] + self.log_z[whole - parts]
            self.log_z[whole] = logs.max() + np.log(np.exp(logs - logs.max()) @ size[parts] / size[whole])
            self.means[whole] = np.exp(logs - self.log_z[whole]) @ self.adds[parts]

    def _log_features(self) -> Array:
        size, cues, outcomes, asked = self.tallies
        logs = betaln(cues + 1, size[:, None] - cues + 1).sum(1)
        values = outcomes.shape[1]
        if self.exclusive:
            return logs + gammaln(outcomes + 1).sum(1) + gammaln(values) - gammaln(size + values)
        return logs + betaln(outcomes + 1, asked - outcomes + 1).sum(1)

    def parts(self, whole: int) -> Array:
        """Every cluster that these trials could form."""
        return self.places[tuple(slice(count + 1) for count in self.counts[whole])].ravel()[1:]

    def expected(self, whole: int) -> tuple[Array, Array]:
        """Those clusters, and how many of each the posterior expects."""
        parts = self.parts(whole)
        return parts, np.exp(self.log_weight[parts] + self.log_z[whole - parts] - self.log_z[whole])

    def log_evidence(self, whole: int) -> float:
        """The log probability of these trials' cues and outcomes, in any one order."""
        orders = gammaln(self.concentration + self.tallies.size[whole]) - gammaln(self.concentration)
        return self.log_z[whole] + gammaln(self.counts[whole] + 1).sum() - orders

    def draw(self, whole: int, count: int, rng: np.random.Generator) -> Array:
        """Independent partitions (cluster, draw), padded with empty clusters."""
        left = np.full(count, whole)
        clusters = [np.zeros(count, int)]
        while left.any():
            clusters.append(np.zeros(count, int))
            for rest in np.unique(left[left > 0]):
                parts, expected = self.expected(rest)
                chance = expected * self.tallies.size[parts]  # that a trial picked at random is in such a cluster
                clusters[-1][left == rest] = rng.choice(parts, (left == rest).sum(), p=chance / chance.sum())
            left = left - clusters[-1]
        return np.array(clusters)

    def forecast(self, cues: Array) -> tuple[Array, Array]:
        """What each cluster adds to (P(cues), P(cues, outcome)...), up to a constant; and what a new one does."""
        size = self.tallies.size[:, None]
        present = self.tallies.cues
        cue_likelihood = ((np.where(cues == 1, present, size - present) + 1) / (size + 2)).prod(1, keepdims=True)
        joint = cue_likelihood * np.c_[np.ones(len(size)), self.tallies.outcome_rates(self.exclusive)]
        return size * joint, self.concentration * joint[0]


def sample(
    model: Model, parameters: Values, trials: Trials, at: Sequence[int], draws: int, rng: np.random.Generator
) -> Iterator[Posterior]:
    types, counts = trial_types(trials)
    recursion = Recursion(parameters, types, counts[max(at, default=0)])
    for run in same_evidence(trials, at):
        whole = int(recursion.places[tuple(counts[run[0]])])
        parts, expected = recursion.expected(whole)
        drawn = recursion.draw(whole, CHAINS * draws, rng).reshape(-1, CHAINS, draws)

        mean = recursion.means[whole]
        adds = recursion.adds[parts]
        variance = expected @ (adds * (adds + recursion.means[whole - parts])) - mean**2
        values = np.moveaxis(reduce(np.add, (recursion.adds[each] for each in drawn)), -1, 0)
        together = types.cues.T * counts[run[0]] @ types.cues
        pairs = np.maximum(cue_pairs(together), 1)
        shares = [
            (part[1:].reshape(*pairs.shape, *part.shape[1:]) - together[..., None, None]) / pairs[..., None, None]
            for part in (values, mean[:, None, None])
        ]
        shared = {
            "clusters": Draws(values[0], mean[0, None, None], variance[0]),
            "co_assignment": Draws(shares[0], shares[1], variance[1:].reshape(pairs.shape) / pairs**2),
        }
        for index in run:
            old, new = recursion.forecast(trials.cues[index])
            exact = expected @ old[parts] + new
            joint = np.moveaxis(old[drawn].sum(0) + new, -1, 0)
            values = prediction_draws(joint[1:], joint[0]).values
            yield shared | {"prediction": Draws(values, (exact[1:] / exact[0])[:, None, None], values.var((1, 2)))}


def check(parameters: Values, trials: Trials) -> None:
    most = trial_types(trials)[1][-1].tolist()
    descriptions = prod(n + 1 for n in most)
    terms = prod((n + 1) * (n + 2) // 2 for n in most)
    statistics = 1 + trials.sizes.cues**2
    if descriptions > MAX_DESCRIPTIONS or max(terms, 100 * descriptions) * statistics > MAX_WORK:
        raise InputError(
            f"{sum(most):,} trials of {len(most):,} types can form too many different clusters for the recursion "
            f"over partitions. Use {argument('sampler', 'mcmc')}"
        )


PARTITION_RECURSION = Sampler(
    "exact", "the recursion over partitions", sample, check, assumes=assumptions.clustering, ignores_order=True
)
