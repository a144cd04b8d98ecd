"""Rao-Blackwellised particle filters (Doucet, de Freitas, Murphy & Russell, 2000) over a few weights' volatilities.

Given its volatilities, a particle's weights are normal, so it carries a Kalman filter in place of draws of them.
Each "chain" of the reference is one independent filter.

A shock is drawn as 1/ε = 1 + t²/ν, with t from Student's distribution on ν = (1 − λ)/λ degrees of freedom.
A tilt γ from `look_ahead.py` adds 2γ to them. The particles then stand for the posterior times v⁻ᵞ.
"""

import numpy as np
from scipy.special import softmax

from cuewise.generative.parameters import Values
from cuewise.generative.trials import Array
from cuewise.inference.model import CHAINS, Draws
from cuewise.inference.resampling import effective_size, resample_chains, take_draws

PARTICLES_PER_DRAW = 6
SURPRISING = 3  # standard deviations


class Filters:
    """The filters for the weights from one group of cues to one outcome. Arrays end in (chain, particle)."""

    def __init__(self, parameters: Values, cues: int, draws: int, rng: np.random.Generator) -> None:
        self.rate = parameters["volatility_rate"]
        self.freedom = (1 - self.rate) / self.rate
        self.noise = parameters["noise_variance"]
        self.draws = draws
        self.rng = rng
        shape = (CHAINS, PARTICLES_PER_DRAW * draws)
        self.volatility = np.full((cues, *shape), float(parameters["first_volatility"]))
        self.mean = np.zeros((cues, *shape))
        self.covariance = np.multiply.outer(parameters["prior_variance"] * np.eye(cues), np.ones(shape))
        self.log_weight = np.zeros(shape)
        self._at_rest: tuple[Draws, Draws] | None = None

    def advance(self, cues: Array, outcome: float | None, tilt: Array, next_tilt: Array) -> None:
        """Go through one trial. `outcome` is None if there is no feedback.

        `tilt` (cue,) is for this trial's shocks, and `next_tilt` for each cue's next. `posterior` needs them all at 0.
        """
        if not cues.any():
            return
        self._at_rest = None
        if outcome is None:
            self._drift(cues, np.zeros(self.log_weight.shape), tilt, next_tilt)
            return
        error = outcome - np.tensordot(cues, self.mean, 1)
        expected = self._covariances(cues)[1] + np.tensordot(cues**2, self.volatility, 1)
        self._drift(cues, np.maximum(error**2 - SURPRISING**2 * expected, 0), tilt, next_tilt)
        self._learn(cues, error)
        shares = softmax(self.log_weight, 1)
        if effective_size(shares).min() < shares.shape[1] / 2:
            self._resample(shares)

    def posterior(self, cues: Array) -> tuple[Draws, Draws]:
        """The weights and their volatilities (cue, chain, draw) on a coming trial with these cues."""
        if cues.any():
            return self._draw(cues != 0)
        self._at_rest = self._at_rest or self._draw(cues != 0)  # the same draws need diagnosing only once
        return self._at_rest

    def _growth(self, shock: Array, freedom: float) -> Array:
        return (1 - self.rate) * (1 + shock**2 / freedom)

    def _drift(self, cues: Array, unexplained: Array, tilt: Array, next_tilt: Array) -> None:
        """The weights of the present cues take a step.

        After a great surprise no ordinary shock would be large enough. So half are then stretched to cover the
        `unexplained` squared error, and importance weights make up for that: a defensive mixture proposal.
        """
        for cue in np.flatnonzero(cues):
            freedom = self.freedom + 2 * tilt[cue]
            shock = self.rng.standard_t(freedom, unexplained.shape)
            far = unexplained > 0
            stretch = np.sqrt(1 + unexplained[far] / (cues[cue] ** 2 * self.volatility[cue][far]))
            shock[far] *= np.where(self.rng.random(len(stretch)) < 0.5, stretch, 1)
            stretched_odds = _log_t(shock[far] / stretch, freedom) - np.log(stretch) - _log_t(shock[far], freedom)
            self.log_weight[far] -= np.logaddexp(0, stretched_odds) - np.log(2)

            self.volatility[cue] *= self._growth(shock, freedom)
            self.covariance[cue, cue] += self.volatility[cue]
            if tilt[cue] != next_tilt[cue]:
                self.log_weight += (tilt[cue] - next_tilt[cue]) * np.log(self.volatility[cue])

    def _covariances(self, cues: Array) -> tuple[Array, Array]:
        """Each weight's covariance with the outcome, and the outcome's variance."""
        cross_covariance = np.tensordot(cues, self.covariance, 1)
        return cross_covariance, np.tensordot(cues, cross_covariance, 1) + self.noise

    def _learn(self, cues: Array, error: Array) -> None:
        """Weight each particle by how well it predicted the outcome, and update its Kalman filter."""
        cross_covariance, variance = self._covariances(cues)
        self.log_weight -= (np.log(variance) + error**2 / variance) / 2
        gain = cross_covariance / variance
        self.mean += gain * error
        for row, cue_gain in zip(self.covariance, gain, strict=True):
            row -= cue_gain * cross_covariance

    def _resample(self, shares: Array) -> None:
        kept = resample_chains(shares, self.rng.random(CHAINS))
        self.volatility = take_draws(self.volatility, kept)
        self.mean = take_draws(self.mean, kept)
        self.covariance = take_draws(self.covariance, kept)
        self.log_weight[:] = 0

    def _draw(self, moves: Array) -> tuple[Draws, Draws]:
        kept = resample_chains(softmax(self.log_weight, 1), self.rng.random(CHAINS), self.draws)
        mean = take_draws(self.mean, kept)
        covariance = np.moveaxis(take_draws(self.covariance, kept), (0, 1), (-2, -1))
        noise = square_root(covariance) @ self.rng.standard_normal((*covariance.shape[:-1], 1))
        weight = mean + np.moveaxis(noise[..., 0], -1, 0)

        # The coming trial's own step, of which nothing is known yet.
        volatility = take_draws(self.volatility, kept)
        volatility[moves] *= self._growth(self.rng.standard_t(self.freedom, volatility[moves].shape), self.freedom)
        weight[moves] += self.rng.normal(0, np.sqrt(volatility[moves]))
        return Draws(weight, mean), Draws(volatility)


def _log_t(shock: Array, freedom: float) -> Array:
    """Student's log density, up to a constant."""
    return -(freedom + 1) / 2 * np.log1p(shock**2 / freedom)


def square_root(covariance: Array) -> Array:
    """A Cholesky factor, allowing for the rounding that a very large variance leaves in a small one."""
    return np.linalg.cholesky(covariance * (1 + 1e-9 * np.eye(covariance.shape[-1])))
