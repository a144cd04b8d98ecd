"""Reading TOML, and what to say about text that is not: the line, and how to mend it.

The parser knows only where it gave up. So the usual repairs are tried near there, and one that it accepts is shown.
"""

import re
import tomllib
from collections.abc import Iterator
from itertools import islice
from math import inf
from typing import Any

from cuewise.generative.errors import InputError

LONGEST_LINE = 300  # characters that are quoted
REPAIR_WORK = 2_000_000  # characters that are parsed in search of a repair
REPAIRS = (  # what is wrong, a pattern for the place, and what belongs there
    ("quotes must be straight, not curly", r"[“”„‘’]", '"'),
    ("true and false are in small letters", r"\b(True|False|TRUE|FALSE)\b", lambda found: found[0].lower()),
    ("a key needs = before its value", r"^(\s*[\w.]+)(?:\s*:\s*|\s+(?=[\"\[\d]))", r"\1 = "),
    ("a comma is missing", r'(?<=\S")(?=\s*"|\s*$|\s*#)', ","),
    ("there is a comma too many", r",(?=\s*,|\s*$)", ""),
    ("a closing bracket is missing", r"(?<=\S)(?=\s*$|\s+#)", "]"),
    ("a closing quote is missing", r"(?<=[^\s\",\]])(?=\s*(?:,|\]|$))", '"'),
    ("an opening quote is missing", r"((?:^|[=\[,])\s*)(?=[^\s\"\[\],=][^\"\[\],=]*\")", r'\1"'),
    ("text needs quotes", r"([\[,]\s*|^\s+)([^\s\"\[\],=][^\"\[\],=#]*?)(?=\s*(?:,|\]|$))", r'\1"\2"'),
    ("text needs quotes", r"(=\s*)([^\s\"\[][^\"#]*?)(?=\s*(?:#|$))", r'\1"\2"'),
)


def loads(text: str) -> dict[str, Any]:
    """The keys in TOML text."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(_explain(text, error)) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not valid TOML: {error}") from None


def _explain(text: str, error: tomllib.TOMLDecodeError) -> str:
    lines = text.replace("\r\n", "\n").split("\n")
    stopped = _line_of(error, lines)
    best = None
    furthest: float = stopped
    for number, fault, mended in islice(_repairs(lines, stopped), REPAIR_WORK // len(text)):
        reached = _parsed_up_to([*lines[: number - 1], mended, *lines[number:]])
        if reached > furthest:
            furthest = reached
            best = f"{_quoted(lines, number)}\n{fault.capitalize()}. Write:\n    {mended.strip()}"
    return best or f"{_quoted(lines, stopped)}\n{_advice(error)}"


def _line_of(error: tomllib.TOMLDecodeError, lines: list[str]) -> int:
    """Where the parser stopped, counted from 1. The end of the text counts as its last line that is not blank."""
    if match := re.search(r"at line (\d+), column \d+\)$", str(error)):
        return int(match[1])
    return max((number for number, line in enumerate(lines, 1) if line.strip()), default=1)


def _parsed_up_to(lines: list[str]) -> float:
    try:
        tomllib.loads("\n".join(lines))
    except tomllib.TOMLDecodeError as error:
        return _line_of(error, lines) if "at line" in str(error) else 0  # what is left open has mended nothing
    except (ValueError, RecursionError):
        return 0
    return inf


def _repairs(lines: list[str], stopped: int) -> Iterator[tuple[int, str, str]]:
    """Mended forms of that line and of the one before, whose missing comma or bracket shows only on the next."""
    written = [number for number, line in enumerate(lines[:stopped], 1) if line.strip()[:1] not in ("", "#")]
    for fault, pattern, replacement in REPAIRS:
        for number in reversed(written[-2:]):
            line = lines[number - 1]
            if len(line) > LONGEST_LINE:
                continue
            for match in re.finditer(pattern, line):
                new = replacement(match) if callable(replacement) else match.expand(replacement)
                yield number, fault, line[: match.start()] + new + line[match.end() :]
            yield number, fault, re.sub(pattern, replacement, line)


def _quoted(lines: list[str], number: int) -> str:
    line = "".join(each if each.isprintable() else " " for each in lines[number - 1].strip()[:LONGEST_LINE])
    return f"this is not valid TOML, at line {number}:\n    {line}"


def _advice(error: Exception) -> str:
    if str(error).startswith("Cannot"):  # overwrite a value, declare a table twice, and the like
        return (
            "This is given twice. Give each key once under its heading; in a design, each stage begins with [[stage]]"
        )
    return 'A line is a heading or KEY = VALUE, with text in quotes and commas in lists, as in cues = ["A", "B"]'
