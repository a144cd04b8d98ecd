"""Climbing a density by Rprop (Riedmiller & Braun, 1993), which uses only the signs of its slopes."""

import numpy as np

from cuewise.generative.trials import Array
from cuewise.inference.reference.general.density import Density

CLIMBS = 24  # steps


def up_the_likelihood(density: Density, positions: Array, rng: np.random.Generator) -> Array:
    """Climb, ignoring the prior. Some walkers stop early, in case a mode lies on the way."""
    steps = 0.1 * np.exp(rng.standard_normal(positions.shape))
    stops = np.minimum(rng.integers(2 * CLIMBS, size=len(positions)), CLIMBS)
    return climbed(density, positions, steps, stops, prior_power=0.0)


def climbed(density: Density, positions: Array, steps: Array, counts: Array, prior_power: float = 1.0) -> Array:
    """The positions (walker, coordinate) after their `counts` of steps, the first of which have the lengths `steps`."""
    uphill = _signs(density.slope(positions, prior_power)[1])
    for climb in range(counts.max()):
        proposed = positions + (climb < counts[:, None]) * steps * uphill
        new_logs, gradient = density.slope(proposed, prior_power)
        sound = np.isfinite(new_logs)[:, None]
        steps = np.minimum(steps * np.where(sound & (_signs(gradient) == uphill), 1.4, 0.4), 1 + abs(positions) / 3)
        positions = np.where(sound, proposed, positions)
        uphill = np.where(sound, _signs(gradient), uphill)
    return positions


def _signs(gradient: Array) -> Array:
    """Of the slopes that are more than rounding error."""
    return np.where(abs(gradient) > 1e-8, np.sign(gradient), 0)
