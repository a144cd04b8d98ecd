"""Maximum likelihood, for each person or for all together, within the parameters' search ranges.

Intervals come from the profile likelihood: they hold the values of a parameter at which the others can still bring
the log-likelihood within 1.92 of its maximum. Intervals from the curvature at the top would be far too narrow
for someone who is nearly guessing.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
from scipy.stats.qmc import Halton

from cuewise.comparisons.fitting.likelihood import Likelihood, Local
from cuewise.comparisons.fitting.optimisers import ROUGH, THOROUGH, Effort, Maximum, compass_search, damped_newton
from cuewise.comparisons.progress import progress
from cuewise.generative.errors import argument
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array

SCOUTS = 16  # each start is the best of this many points in its own part of the search ranges
STEPS_TO_A_TOP = 30  # of a search, as a rule; these two only serve to say how long a fit will take
STEPS_TO_AN_END = 15  # of an interval
LEVEL = 0.95
EDGE = ndtri((1 + LEVEL) / 2)  # of an interval, where √(2 · the fall in the log-likelihood) reaches this


class Estimates(NamedTuple):
    """Each person's free parameters (person, parameter), with a 95% interval."""

    value: Array
    low: Array
    high: Array
    on_bound: Array
    converged: Array  # (person,)


class Surface(NamedTuple):
    """The log-likelihood over the unit box, for each party: a row of people who share their parameters."""

    likelihood: Likelihood
    parties: Array
    done: Callable[[int], None] = lambda count: None  # is told of the steps that searches take

    def total(self, position: Array, party: Array) -> Array:
        free = self._to_free(self._for_each_member(position))
        return self._sum_over_members(self.likelihood.total(free, self.parties[party].ravel()))

    def local(self, position: Array, party: Array) -> Local:
        members = self.likelihood.local(self._to_free, self._for_each_member(position), self.parties[party].ravel())
        return Local(*map(self._sum_over_members, members))

    def ascend(self, start: Array, party: Array, movable: Array, effort: Effort) -> Maximum:
        """The top above each `start`, changing only what is `movable` (lane, parameter)."""

        def local(position: Array, lanes: Array) -> Local:
            value, gradient, information = self.local(position, party[lanes])
            on = movable[lanes]
            self.done(len(lanes))
            return Local(value, gradient * on, information * on[:, None] * on[:, :, None])

        def total(position: Array, lanes: Array) -> Array:
            self.done(len(np.unique(lanes)))
            return self.total(position, party[lanes])

        with np.errstate(invalid="ignore", over="ignore"):  # a learner that blows up gives −∞
            if self.likelihood.candidate.smooth:
                return damped_newton(local, start, effort)
            return compass_search(total, start, movable, effort)

    def _to_free(self, position: Array) -> Array:
        candidate = self.likelihood.candidate  # a secant could reach past a bound, to a value that is not valid
        return candidate.from_unit(position if candidate.smooth else position.clip(0, 1))

    def _for_each_member(self, position: Array) -> Array:
        return position.repeat(self.parties.shape[1], 0)

    def _sum_over_members(self, lanes: Array) -> Array:
        with np.errstate(over="ignore"):
            return lanes.reshape(-1, self.parties.shape[1], *lanes.shape[1:]).sum(1)


def maximise(likelihood: Likelihood, parties: Array, starts: int, seed: int) -> Estimates:
    """Each person's estimates. `parties` (party, member) says which people share their parameters."""
    candidate = likelihood.candidate
    ends = 0 if candidate.learner.random else 2 * len(candidate.free)
    expected = len(parties) * (starts * STEPS_TO_A_TOP + ends * STEPS_TO_AN_END)
    advice = f"give fewer {argument('starts')}, or fix a parameter with {argument('parameters')}"
    with progress(f"fitting {candidate.name}", expected, "expected step", advice) as done:
        return _maximise(Surface(likelihood, parties, done), starts, seed)


def _maximise(surface: Surface, starts: int, seed: int) -> Estimates:
    candidate = surface.likelihood.candidate
    parties = surface.parties
    every_party = np.arange(len(parties))

    # Everyone gets the same scouts, so a person's fit does not depend on their place in the file.
    scouts = _scouts(len(candidate.free), starts, seed)
    heights = np.array([surface.total(np.tile(band, (len(parties), 1, 1)), every_party) for band in scouts])
    start = np.concatenate([band[height.argmax(1)] for band, height in zip(scouts, heights, strict=True)])
    maxima = surface.ascend(start, np.tile(every_party, starts), np.ones(start.shape, bool), THOROUGH)

    positions, values, converged = (part.reshape(starts, len(parties), *part.shape[1:]) for part in maxima)
    best = positions[values.argmax(0), every_party]
    top = values.max(0)
    if candidate.learner.random:  # its likelihood is too noisy to say where an interval ends
        ends = np.full((2, *best.shape), np.nan)
    else:
        known_places = np.concatenate([positions, np.concatenate(scouts)[:, None].repeat(len(parties), 1)])
        known_values = np.concatenate([values, *heights.swapaxes(1, 2)])
        ends = _profile_intervals(surface, known_places, known_values)
    found = Estimates(
        value=candidate.from_unit(best),
        low=candidate.from_unit(ends[0]),
        high=candidate.from_unit(ends[1]),
        on_bound=abs(best - 0.5) > 0.5 - 1e-6,
        converged=(converged & (values >= top - 1e-3)).any(0),
    )
    return Estimates(*(part.repeat(parties.shape[1], 0) for part in found))


def _scouts(parameters: int, starts: int, seed: int) -> Array:
    """Points (start, scout, parameter) of the unit box: for each start, a band around its own centre."""
    rng = stream(seed, "search")
    centres = Halton(parameters, seed=rng).random(starts)
    offsets = Halton(parameters, seed=rng).random(SCOUTS) - 0.5
    return np.clip(centres[:, None] + offsets / starts ** (1 / parameters), 0, 1)


def _profile_intervals(surface: Surface, places: Array, values: Array) -> Array:
    """The ends (side, party, parameter) of the intervals, given the `values` at some `places` (place, party, ...).

    Each end starts from the outermost place that is known to be inside, which may be on another hill. The bound is
    tried next, and then the gap between inside and outside is closed by interpolation.
    """
    # There is a lane for each end, of each party's interval, for each parameter.
    shape = (2, *places.shape[1:])
    side, party, parameter = (index.ravel() for index in np.indices(shape))
    moving = np.arange(len(side))
    held = np.eye(shape[-1], dtype=bool)[parameter]
    top = np.nan_to_num(values.max(0), neginf=0)

    def depth_of(value: Array, party: Array) -> Array:
        """√(2 · the fall from the top), which is about linear in a parameter, and so suits interpolation."""
        return np.sqrt(2 * np.clip(top[party] - value, 0, 1e4))

    depths = depth_of(values[:, party], party)
    outwards = (2 * side - 1) * places[:, party, parameter]
    outermost = np.where(depths <= EDGE, outwards, -np.inf).argmax(0)
    inside = places[outermost, party]
    inside_depth = depths[outermost, moving]
    end = side.astype(float)
    outside = end.copy()
    outside_depth = np.zeros(len(side))

    for _ in range(16):
        # Hold the parameter at the supposed end, and let the others do their best.
        start = np.where(held[moving], end[moving, None], inside[moving])
        found = surface.ascend(start, party[moving], ~held[moving], ROUGH)
        depth = depth_of(found.value, party[moving])

        within = depth <= EDGE
        inside[moving[within]] = found.position[within]
        inside_depth[moving[within]] = depth[within]
        outside[moving[~within]] = end[moving[~within]]
        outside_depth[moving[~within]] = depth[~within]

        near = inside[held][moving]
        gap = outside[moving] - near
        unsettled = (abs(depth - EDGE) > 0.01) & (abs(gap) > 1e-4)
        moving = moving[unsettled]
        if not len(moving):
            break
        share = (EDGE - inside_depth[moving]) / (outside_depth - inside_depth)[moving]
        end[moving] = near[unsettled] + gap[unsettled] * np.clip(share, 0.1, 0.9)
    return end.reshape(shape)
