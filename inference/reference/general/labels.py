"""The move for discrete sites: Metropolis within Gibbs, in which one element at a time is offered another value."""

import numpy as np

from cuewise.generative.trials import Array
from cuewise.inference.reference.general.density import LABELS_APART, Density

MOST = 128  # elements that are moved in one sweep
FROZEN = 0.01  # the share of labels that a move changes, under which they need jumps between modes


class Labels:
    """Half the offers are of any value in the range that the prior shows. The rest are a step up or down."""

    def __init__(self, density: Density, rng: np.random.Generator) -> None:
        self.rng = rng
        self.coordinates = density.labels()
        seen = np.round(density.prior_draws(rng, even=True) / LABELS_APART)
        self.low, self.high = seen.min(0), seen.max(0)

    def move(self, density: Density, positions: Array) -> Array:
        """The positions (walker, coordinate) after each label has had one offer."""
        logs = density.log(positions) if len(self.coordinates) else None
        count = len(positions)
        for coordinate in self.rng.permutation(self.coordinates)[:MOST]:
            low, high = self.low[coordinate], self.high[coordinate]
            value = np.round(positions[:, coordinate] / LABELS_APART)
            # Both offers are as likely as their reverse, so long as one from outside the range stays where it is.
            anywhere = np.where((low <= value) & (value <= high), self.rng.integers(low, high + 1, count), value)
            offered = np.where(self.rng.random(count) < 0.5, anywhere, value + self.rng.choice([-1, 1], count))
            proposed = positions.copy()
            proposed[:, coordinate] += LABELS_APART * (offered - value)
            new_logs = density.log(proposed)
            accepted = logs - new_logs < self.rng.standard_exponential(count)
            positions = np.where(accepted[:, None], proposed, positions)
            logs = np.where(accepted, new_logs, logs)
        return positions

    def are_frozen(self, density: Density, positions: Array) -> bool:
        """Whether a move changes hardly any."""
        return bool((self.move(density, positions) != positions)[:, self.coordinates].mean() < FROZEN)

    def improved(self, density: Density, positions: Array) -> Array:
        """The same after each label has been offered a step within its range, and has taken it only if it is uphill."""
        logs = density.log(positions)
        for coordinate in self.rng.permutation(self.coordinates):
            value = np.round(positions[:, coordinate] / LABELS_APART)
            step = np.where(value <= self.low[coordinate], 1, self.rng.choice([-1, 1], len(positions)))
            proposed = positions.copy()
            proposed[:, coordinate] += LABELS_APART * np.where(value >= self.high[coordinate], -1, step)
            new_logs = density.log(proposed)
            positions = np.where((new_logs > logs)[:, None], proposed, positions)
            logs = np.maximum(new_logs, logs)
        return positions
