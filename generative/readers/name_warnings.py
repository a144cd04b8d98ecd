"""Names that are valid, but probably not meant as they are read. Designs and tables share these checks."""

import mimetypes
import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import cache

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


def lookalikes(kind: str, names: Iterable[str]) -> list[str]:
    """`Rain`, `rain` and `rain.` are three names, which a typist seldom intends."""
    first: dict[str, str] = {}
    for name in names:
        other = first.setdefault(likeness(name), name)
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
    return {suffix for suffix, kind in known.items() if kind.startswith(MEDIA) and len(suffix) > 2} | {
        *OTHER_EXTENSIONS
    }
