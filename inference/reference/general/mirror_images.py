"""A proposal that offers every mirror image of some modes.

A mode counts once for each of the density's `symmetries`, so none of those images may be left to luck. Five causes give
120. They share one distribution, of which each is a reordering.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from cuewise.generative.errors import InputError
from cuewise.generative.trials import Array
from cuewise.inference.reference.general.density import LABELS_APART, Density
from cuewise.inference.reference.general.jumps import Mixture

MOST = 100_000  # images of all the modes together
FLATTER = 0.8  # the power of its mass by which a mode is offered, so that small ones get more than their share


class MirrorImages:
    def __init__(
        self, density: Density, modes: Sequence[Mixture], log_masses: Array, apart: Array, swaps: list[Array]
    ) -> None:
        """Each mode has one component. Peaks that round to the same multiples of `apart` count as one.

        `swaps` are the density's `symmetries`.
        """
        self._modes, self._labels = modes, density.labels()
        seen: set[bytes] = set()
        by_mode = [_orders(density, swaps, mode.means[0], apart, seen) for mode in modes]
        counts = np.array([len(orders) for orders in by_mode])
        self._orders, self._mode_of = np.concatenate(by_mode), np.repeat(np.arange(len(modes)), counts)
        self._weights = softmax(FLATTER * log_masses[self._mode_of] - (1 - FLATTER) * np.log(counts[self._mode_of]))
        peaks = np.concatenate([mode.means for mode in modes])[self._mode_of]
        self._with_labels = defaultdict(list)
        for image, labels in enumerate(self._labels_of(np.take_along_axis(peaks, self._orders, 1))):
            self._with_labels[labels].append(image)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        images = rng.choice(len(self._weights), count, p=self._weights)
        values = np.empty((count, self._orders.shape[1]))
        for mode in np.unique(self._mode_of[images]):
            is_its = self._mode_of[images] == mode
            values[is_its] = self._modes[mode].draw(is_its.sum(), rng)
        return np.take_along_axis(values, self._orders[images], 1)

    def log(self, values: Array) -> Array:
        """Only the images with a walker's own labels count. The others are too far away to have drawn it."""
        near = [self._with_labels.get(labels, []) for labels in self._labels_of(values)]
        walkers, images = np.repeat(np.arange(len(near)), list(map(len, near))), np.concatenate(near).astype(int)
        reordered = np.empty((len(images), values.shape[1]))
        np.put_along_axis(reordered, self._orders[images], values[walkers], 1)  # which undoes each image's order
        logs = np.full(len(values), -np.inf)
        for mode in np.unique(self._mode_of[images]):
            is_its = self._mode_of[images] == mode
            of_images = self._modes[mode].log(reordered[is_its]) + np.log(self._weights[images[is_its]])
            np.logaddexp.at(logs, walkers[is_its], of_images)
        return logs

    def _labels_of(self, positions: Array) -> list[bytes]:
        return _rounded(positions[:, self._labels], LABELS_APART)


def _orders(density: Density, swaps: list[Array], peak: Array, apart: Array, seen: set[bytes]) -> Array:
    """The orders (image, coordinate) of a peak's coordinates that keep its density, and are not yet `seen`."""
    height = density.log(peak[None])
    found: list[Array] = []
    tried = np.arange(len(peak))[None]
    while len(tried):
        tried = tried[np.isclose(density.log(peak[tried]), height, 1e-9)]
        by_place = dict(zip(_rounded(peak[tried], apart), tried, strict=True))
        new = [order for place, order in by_place.items() if place not in seen]
        seen.update(by_place)
        if len(seen) > MOST:  # to leave some out would give their mode too little mass
            raise InputError(
                f"{density.problem.model.name}: its modes have over {MOST:,} mirror images, which is too many to "
                "sample. Give it fewer exchangeable parts, or use fewer cues"
            )
        found += new
        tried = np.array([order[swap] for order in new for swap in swaps])
    return np.array(found, int).reshape(-1, len(peak))


def _rounded(positions: Array, unit: Array) -> list[bytes]:
    return [row.tobytes() for row in np.round(positions / unit).astype(int)]
