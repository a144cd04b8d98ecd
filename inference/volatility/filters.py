"""Many small particle filters over the volatilities of a few weights, and Markov chains that run through them.

Given its volatilities, a particle's weights are normal, so it carries a Kalman filter in place of draws of them.
One small filter is biased. But take independent filters as proposals, and accept each by the ratio of its estimated
likelihood to the last one's: that chain has the exact posterior, with any number of particles. This is particle
independent Metropolis–Hastings (Andrieu, Doucet & Holenstein, 2010). One pass over the trials serves them all.
"""

import numpy as np
from scipy.special import softmax

from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array
from cuewise.inference.model import CHAINS, Draws
from cuewise.inference.volatility.assumptions import shock_shapes

RESAMPLE_EVERY = 4  # trials with feedback


class Filters:
    """One filter for each draw of each chain, over the weights from one group of cues to one outcome."""

    def __init__(self, parameters: Values, cues: int, draws: int, particles: int, rng: np.random.Generator) -> None:
        self.parameters = parameters
        self.rng = rng
        shape = (CHAINS * draws, particles)
        self.volatility = np.full((cues, *shape), float(parameters["first_volatility"]))
        self.mean = np.zeros((cues, *shape))
        self.covariance = np.multiply.outer(parameters["prior_variance"] * np.eye(cues), np.ones(shape))
        self.log_weight = np.zeros(shape)  # a filter's likelihood is the mean of its weights
        self.taught = 0
        self._drawn: tuple[Draws, Draws] | None = None

    def drift(self, cues: Array) -> None:
        """The weights of the present cues take a step."""
        for cue in np.flatnonzero(cues):
            shock = self.rng.beta(*shock_shapes(self.parameters), self.log_weight.shape)
            self.volatility[cue] *= (1 - self.parameters["volatility_rate"]) / shock
            self.covariance[cue, cue] += self.volatility[cue]
            self._drawn = None

    def learn(self, cues: Array, outcome: float) -> None:
        """Weight each particle by how well it predicted the outcome, and update its Kalman filter."""
        present = np.flatnonzero(cues)
        if not len(present):
            return
        spread = sum(cues[cue] * self.covariance[cue] for cue in present)
        variance = sum(cues[cue] * spread[cue] for cue in present) + self.parameters["noise_variance"]
        error = outcome - sum(cues[cue] * self.mean[cue] for cue in present)
        self.log_weight -= (np.log(variance) + error**2 / variance) / 2

        gain = spread / variance
        self.mean += gain * error
        for row, own in zip(self.covariance, gain, strict=True):
            row -= own * spread
        self._drawn = None
        self.taught += 1
        if self.taught % RESAMPLE_EVERY == 0:
            self._resample()

    def posterior(self) -> tuple[Draws, Draws]:
        """The weights and their volatilities (cue, chain, draw). They are drawn again only after a change."""
        self._drawn = self._drawn or self._draw()
        return self._drawn

    def _draw(self) -> tuple[Draws, Draws]:
        shares, log_likelihood = self._shares()
        visited = metropolis(log_likelihood.reshape(CHAINS, -1), self.rng)
        particle = systematic(shares[visited.ravel()], 1, self.rng).reshape(visited.shape)

        covariance = np.moveaxis(self.covariance[:, :, visited, particle], (0, 1), (-2, -1))
        noise = square_root(covariance) @ self.rng.standard_normal((*covariance.shape[:-1], 1))
        weight = self.mean[:, visited, particle] + np.moveaxis(noise[..., 0], -1, 0)
        return (
            Draws(weight, np.vecdot(self.mean, shares)[:, visited]),
            Draws(self.volatility[:, visited, particle], np.vecdot(self.volatility, shares)[:, visited]),
        )

    def _shares(self) -> tuple[Array, Array]:
        """Each particle's share of its filter, and each filter's log likelihood."""
        top = self.log_weight.max(1)
        weight = np.exp(self.log_weight - top[:, None])
        return weight / weight.sum(1, keepdims=True), top + np.log(weight.mean(1))

    def _resample(self) -> None:
        shares, log_likelihood = self._shares()
        count, particles = shares.shape
        kept = systematic(shares, particles, self.rng) + particles * np.arange(count)[:, None]
        for part in (self.volatility, self.mean, self.covariance):
            for row in part.reshape(-1, count, particles):
                row[:] = row.take(kept)
        self.log_weight[:] = log_likelihood[:, None]


def systematic(shares: Array, count: int, rng: np.random.Generator) -> Array:
    """For each row of `shares`, this many evenly spaced picks of a column."""
    rows, columns = shares.shape
    row = np.arange(rows)[:, None]
    places = row + (rng.random((rows, 1)) + np.arange(count)) / count
    edges = row + np.minimum(shares.cumsum(1), 1)
    return np.clip(np.searchsorted(edges.ravel(), places) - columns * row, 0, columns - 1)


def metropolis(log_likelihood: Array, rng: np.random.Generator) -> Array:
    """The filter (chain, draw) at which each chain is, after each of its own has been proposed in turn."""
    visited = []
    for logs in log_likelihood:
        # A start in proportion to likelihood needs no warm-up.
        current = int(rng.choice(len(logs), p=softmax(logs)))
        heights = logs.tolist()
        for proposed, reach in enumerate((logs + rng.exponential(size=len(logs))).tolist()):
            if reach > heights[current]:
                current = proposed
            visited.append(current)
    chains, draws = log_likelihood.shape
    return np.reshape(visited, (chains, draws)) + draws * np.arange(chains)[:, None]


def square_root(covariance: Array) -> Array:
    """A Cholesky factor, with room for the rounding that a very large variance leaves in a small one."""
    return np.linalg.cholesky(covariance * (1 + 1e-9 * np.eye(covariance.shape[-1])))
