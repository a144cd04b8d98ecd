"""The largest input that cuewise accepts, and the one budget of memory.

Each limit is far above a real experiment, so that a slip such as `repeat = 1000000000` is refused at once instead of
filling the memory.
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

MEMORY = 2e9  # bytes. Whatever can grow large has a share of this
CACHE = 2**21  # bytes that stay in a processor's cache


def room(numbers: float, share: float = 1.0) -> int:
    """How many things, of this many `numbers` each, fit in this `share` of the memory."""
    return int(share * MEMORY / (8 * numbers))


def batch_width(most: int, state_bytes: int, other_bytes: int) -> int:
    """How many runs go side by side: a power of two, up to `most`, whose states stay in the cache.

    `other_bytes` is what each run holds besides, such as its trials and its outputs.
    """
    fitting = max(1, min(most, CACHE // (state_bytes + 1), room(other_bytes / 8, share=1 / 16)))
    return 1 << (fitting.bit_length() - 1)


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
