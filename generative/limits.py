"""The largest input that cuewise accepts. Each limit is far above a real experiment, so that
a slip such as `repeat = 1000000000` is refused at once instead of filling the memory.
"""

from cuewise.generative.errors import InputError

TRIALS = 100_000  # in one sequence
CUES = 256
OUTCOMES = 64
GROUPS = 64
CELLS = 20_000_000  # trials × (cues + outcomes), over all groups or participants
ROWS = 1_000_000  # in a table
MAGNITUDE = 1e9  # of a cue's value or an outcome's size
DESIGN_BYTES = 1_000_000
TABLE_BYTES = 100_000_000


def check(count: int, limit: int, what: str, place: str) -> None:
    """Refuse a `count` of `what` that is past its limit."""
    if count > limit:
        shown = f"{count:,}" if count < 10**18 else "far too many"
        raise InputError(f"{place}: {shown} {what}; the limit is {limit:,}")


def check_sizes(lengths: list[int], cues: int, outcomes: int, place: str) -> None:
    """Refuse sequences of these `lengths` if their arrays would be too large."""
    check(max(lengths), TRIALS, "trials in one sequence", place)
    check(cues, CUES, "cues", place)
    check(outcomes, OUTCOMES, "outcomes", place)
    check(sum(lengths) * (cues + outcomes), CELLS, "cells (trials times cues and outcomes)", place)
