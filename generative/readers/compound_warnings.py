"""Input that is valid, but probably does not say what its author meant.

The worst slip is `AB` for `A.B`. It makes a new cue that shares nothing with A or B, and every
number that follows looks plausible.
"""

import re
from collections import Counter
from collections.abc import Collection

from cuewise.generative.designs.notation import is_bare, split_capitals


def pieces(name: str) -> list[str]:
    """The cues that `name` would be, were it a compound such as `AB`, `A+B` or `A B`."""
    return split_capitals(name) if is_bare(name) else re.split(r"[\s+,;&|/]+", name)


def small_letters(name: str, cues: Collection[str]) -> str:
    """`A.x`, if `name` is `Ax` and the design also has the cue `A` or `x`; else nothing."""
    is_terse = len(name) == 2 and name.isalpha() and name[1].islower()
    return ".".join(name) if is_terse and any(letter in cues for letter in name) else ""


def hidden_compound(alone: Collection[str], cues: Collection[str], uses_dots: bool) -> str | None:
    """The first of the cues shown `alone` that looks like several, if any does."""
    suspects = {name: parts for name in alone if len(parts := pieces(name)) > 1 and len(set(parts)) > 1}
    uses = Counter(part for parts in suspects.values() for part in set(parts))
    for name, parts in suspects.items():
        if all(part in cues for part in parts):
            return name
        # AX, AY, BX and BY, where no trial has a dot. `light rain` and `heavy rain` are innocent.
        is_terse = all(len(part) == 1 for part in parts) or re.search("[+,;&|]", name)
        if is_terse and not uses_dots and any(uses[part] > 1 or part in cues for part in parts):
            return name
    return None
