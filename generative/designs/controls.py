"""A design's controls: learners that should show its effects in theory, and learners that cannot.

A design that fails them measures something other than it says.
"""

from typing import NamedTuple

NO_LEARNER = "none"  # in place of a learner's name: no built-in one is known to serve


class Control(NamedTuple):
    """What theory says of one learner on a design."""

    learner: str
    shows: bool
    reason: str
    finding: str = ""  # why it fails at the learner's defaults, if it does and the design is right
