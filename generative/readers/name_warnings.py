"""Names that are valid, but probably not meant as they are read. Designs and tables share these checks.

The worst slip is `AB` for `A.B`. It makes a new cue that shares nothing with A or B, and every number that follows
looks plausible.
"""

import mimetypes
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import cache

from cuewise.generative.designs.notation import is_bare, split_capitals
from cuewise.generative.readers.table_file import key

# What programs and people write for a value that is not there. A lower-case `none` is often a real outcome.
NO_VALUE = r"None|NONE|(?i:[<#.]?n[/.]?a[>.]?|nan|nat|null|nil|undefined|missing|blank|empty|\.|\[\]|--+|-9+|99+)"
NO_ANSWER = r"(?i)timed?[ _-]?out|(too[ _])?(late|slow)|miss(ed|ing)?|not?[ _](response|answer|applicable).*|refused"
MEDIA = ("image", "audio", "video")
OTHER_EXTENSIONS = ("webp", "ogg", "oga", "ogv", "flac", "m4a", "mkv", "wmv", "tga", "psd", "eps", "pdf", "html", "txt")


def is_no_value(text: str) -> bool:
    return re.fullmatch(NO_VALUE, text) is not None


def is_no_answer(text: str) -> bool:
    return is_no_value(text) or re.fullmatch(NO_ANSWER, text) is not None


def likeness(name: str) -> str:
    """What `Rain`, `rain` and `rain.` have in common."""
    return key(unicodedata.normalize("NFKC", name)).rstrip(".,;")


def unpadded(name: str) -> str:
    """`07` as a spreadsheet saves it again."""
    return re.sub(r"(?<![0-9.,])0+(?=[0-9])", "", name)


def lookalikes(kind: str, names: Iterable[str], common: Callable[[str], str] = likeness) -> list[str]:
    """A warning if two `names` of this `kind` have a `common` form, as `Rain` and `rain.` do."""
    first: dict[str, str] = {}
    for name in names:
        other = first.setdefault(common(name), name)
        if other != name:
            return [f"{other!r} and {name!r} are read as different {kind}s; if they are one, spell them alike"]
    return []


def file_extension(compounds: Collection[tuple[str, ...]]) -> tuple[str, ...]:
    """The first of these trials' cues that are really the name of a file, split at its dot; else nothing."""
    leading = {names[0] for names in compounds if names}
    for names in compounds:
        for place, name in enumerate(names):
            if name not in leading and re.split(r"[\s,;|'\"]", name.lower())[0] in _extensions():
                return names[: place + 1]
    return ()


@cache
def _extensions() -> set[str]:
    known = {suffix[1:]: kind for table in mimetypes.MimeTypes().types_map for suffix, kind in table.items()}
    media = {suffix for suffix, kind in known.items() if kind.startswith(MEDIA) and len(suffix) > 2}
    return media.union(OTHER_EXTENSIONS)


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
