"""The measure of a design: the gap between two accounts.

Each account's choice probabilities on the tests are averaged over orders, and the gap is their largest difference. If
the accounts vary, the rival takes the parameters that make that least, and so does the learner: its hardest setting.
"""

from typing import NamedTuple

import numpy as np

from cuewise.comparisons.search import corners, sobol_points
from cuewise.comparisons.verdicts.claim_sizes import standard_error
from cuewise.comparisons.workbench.discrimination.accounts import Pair
from cuewise.comparisons.workbench.discrimination.choices import choices
from cuewise.comparisons.workbench.discrimination.closest import closest, largest
from cuewise.comparisons.workbench.discrimination.sequences import Sequences
from cuewise.generative.seeds import stream
from cuewise.generative.trials import Array

INNER_SETTINGS = 16  # of the learner, besides the middle and the corners of its ranges
MOST_CORNERS = 64
HARDEST = 3  # settings at which the rival tries again, with more effort


class Effort(NamedTuple):
    """How hard the rival tries to match the learner."""

    scouts: int
    starts: int
    rounds: int


ROUGH = Effort(8, 1, 4)
THOROUGH = Effort(128, 4, 10)  # for the finalists
UTMOST = Effort(4096, 32, 20)  # for what is reported, since a reply that is missed overstates the gap


class Gaps(NamedTuple):
    """For each design, or each design and setting."""

    gap: Array  # −∞ where an account blew up
    error: Array  # its standard error over orders
    test: Array  # the number of the test that has it
    setting: Array  # (..., parameter) the learner's position in its ranges
    reply: Array  # (..., parameter) the rival's


def middle(pair: Pair) -> Array:
    """The one setting (1, parameter) in the middle of the learner's ranges."""
    return np.full((1, len(pair.learner.free)), 0.5)


def every_setting(pair: Pair, seed: int) -> Array:
    """Settings (setting, parameter) that span the learner's ranges: the middle, the corners, and some between."""
    count = len(pair.learner.free)
    if not count:
        return middle(pair)
    rng = stream(seed, "search")
    outer = corners(count, MOST_CORNERS, rng)
    return np.concatenate([middle(pair), outer, sobol_points(count, INNER_SETTINGS, rng)])


def rough_gaps(pair: Pair, sequences: Sequences, settings: Array, hints: Array | None = None) -> Gaps:
    """Each design's gap at the hardest of `settings`. `hints` (hint, parameter) have served the rival before."""
    return _hardest(_by_setting(pair, sequences, settings[None], hints, ROUGH))


def thorough_gaps(
    pair: Pair, sequences: Sequences, settings: Array, effort: Effort, hints: Array | None = None
) -> Gaps:
    """The same, where the rival makes this `effort` at the settings that look hardest."""
    if not pair.rival.free:
        return rough_gaps(pair, sequences, settings)
    if len(settings) <= HARDEST:
        return _hardest(_by_setting(pair, sequences, settings[None], hints, effort))
    rough = _by_setting(pair, sequences, settings[None], hints, ROUGH)
    hardest = settings[np.argsort(rough.gap, 1, kind="stable")[:, :HARDEST]]
    return _hardest(_by_setting(pair, sequences, hardest, hints, effort))


def _hardest(found: Gaps) -> Gaps:
    return Gaps(*(part[np.arange(len(part)), found.gap.argmin(1)] for part in found))


def _by_setting(pair: Pair, sequences: Sequences, settings: Array, hints: Array | None, effort: Effort) -> Gaps:
    """Gaps (design, setting), for `settings` (design or 1, setting, parameter)."""
    shape = (len(sequences.test), settings.shape[1])
    design = np.arange(shape[0]).repeat(shape[1])
    setting = np.broadcast_to(settings, (*shape, settings.shape[2])).reshape(len(design), -1)
    own = choices(pair.learner, sequences, design, setting)
    reply = _reply(pair, sequences, design, setting, own.mean(1), hints, effort)
    by_run = own - choices(pair.rival, sequences, design, reply)

    _, runs, _, answers = by_run.shape
    by_run = by_run.reshape(len(design), runs, -1)
    mean = by_run.mean(1)
    widest = abs(mean).argmax(1)
    gap = np.where(np.isfinite(mean).all(1), largest(mean), -np.inf)
    error = np.nan_to_num(standard_error(by_run[np.arange(len(design)), :, widest]))
    found = Gaps(gap, error, widest // answers, setting, reply)
    return Gaps(*(part.reshape(*shape, *part.shape[1:]) for part in found))


def _reply(
    pair: Pair, sequences: Sequences, design: Array, setting: Array, target: Array, hints: Array | None, effort: Effort
) -> Array:
    """The rival's positions (case, parameter) that come closest to the learner's choices (case, test, answer)."""
    rival = pair.rival
    copied = rival.nearest(pair.learner.at(setting), len(design))
    if not rival.free:
        return copied

    def differences(case: Array, position: Array) -> Array:
        return (choices(rival, sequences, design[case], position).mean(1) - target[case]).reshape(len(case), -1)

    shared = sobol_points(len(rival.free), effort.scouts, np.random.default_rng(0))
    shared = shared if hints is None else np.concatenate([shared, hints])
    scouts = np.concatenate([copied[:, None], np.tile(shared, (len(design), 1, 1))], 1)
    nudge = 1e-4 if rival.learner.differentiable else 0.03
    return closest(differences, scouts, effort.starts, effort.rounds, nudge)
