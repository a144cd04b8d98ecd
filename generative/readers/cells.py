"""A cell is text, whatever kind of file it came from. Two kinds of cell remember that they held a number."""

import re
from decimal import Decimal
from numbers import Real

from cuewise.generative.designs.notation import tidy

INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))  # pasted in from web pages
# But not 007, which is an id, nor 12e34, which may be one.
NUMERAL = re.compile(r"[+-]?(?:(?:0|[1-9][0-9]*)(?:[.,][0-9]+)?|\.[0-9]+)(?:[eE][+-][0-9]{1,2})?")


class Numeric(str):
    """The text of a cell that held a real number, so that its dot is certainly a decimal point."""


class Labelled(str):
    """A number that R or SPSS stores with a label. It reads as the label, except where an amount is wanted."""

    code: Numeric


def as_text(value: object) -> str:
    """A cell as text. A whole number has no decimals, however it was stored."""
    if isinstance(value, Labelled):
        return value
    if isinstance(value, str):
        return value.strip() if value.isascii() else tidy(value.translate(INVISIBLE))
    if isinstance(value, Real) and not isinstance(value, bool):
        return Numeric(str(value).removesuffix(".0"))
    return "" if value is None else str(value)


def labelled(value: object, label: object) -> str:
    code = as_text(value)
    if not isinstance(code, Numeric) or not as_text(label):
        return as_text(label) or code
    cell = Labelled(as_text(label))
    cell.code = code
    return cell


def unlabelled(cell: str) -> str:
    return cell.code if isinstance(cell, Labelled) else cell


def plain(text: str) -> str:
    """A number in its shortest spelling, so that equal numbers are the same name. Other text is as it was.

    >>> [plain(text) for text in ("3.000", "3,0", "3e+00", ".50", "-0.0", "300", "007")]
    ['3', '3', '3', '0.5', '0', '300', '007']
    """
    if not NUMERAL.fullmatch(text):
        return text
    number = Decimal(text.replace(",", "."))
    return str(int(number)) if number == int(number) else f"{number:f}".rstrip("0")


def plain_if_whole(text: str) -> str:
    """`3.0` as `3`; but `1.10`, which may count something within something else, as it is."""
    return text if "." in plain(text) else plain(text)
