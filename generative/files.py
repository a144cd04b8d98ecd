"""From a file or a DataFrame to rows of text, whatever its encoding or format. `sheets` finds the table in them."""

import codecs
import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from cuewise.generative import limits
from cuewise.generative.errors import InputError, unknown
from cuewise.generative.notation import tidy

INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))  # pasted in from web pages


class Numeric(str):
    """The text of a cell that held a real number, so that its dot is certainly a decimal point."""


class Row(NamedTuple):
    number: int  # as a spreadsheet or an editor shows it
    cells: Sequence[str]


def key(name: str) -> str:
    return " ".join(tidy(name).casefold().split())


def read_bytes(path: Path, limit: int) -> bytes:
    """The content of a file that exists, is not empty and is within `limit`."""
    try:
        if path.is_dir():
            raise InputError(f"{path}: this is a folder, not a file")
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot read the file ({error})") from None
    if len(content) > limit:
        raise InputError(f"{path}: the file is larger than the limit of {limit // 10**6} MB")
    if not content.strip():
        raise InputError(f"{path}: the file is empty")
    return content


def decode(content: bytes, place: str, encoding: str | None = None) -> tuple[str, tuple[str, ...]]:
    """The text of a file, with a note if its encoding had to be assumed."""
    notes: tuple[str, ...] = ()
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        try:
            text = content.decode(encoding or ("utf-16" if is_wide else "utf-8"))
        except UnicodeError:
            if encoding or is_wide:
                raise
            text = content.decode("cp1252")  # what Excel's plain "CSV" is, in western Europe and the Americas
            notes = ("The file is not UTF-8, and was read as Windows-1252; if names look wrong, use --encoding.",)
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}; try utf-8, cp1250, cp1251 or shift_jis") from None
    except UnicodeError:
        text = "\0"
    if re.search(r"[\0-\x08]", text):
        raise InputError(f"{place}: this is not {encoding or 'UTF-8'} text; save it as UTF-8")
    return text.removeprefix("\ufeff"), notes


def _text(value: object) -> str:
    """A cell as text. A whole number has no decimals, however it was stored."""
    if isinstance(value, str):
        return value.strip() if value.isascii() else tidy(value.translate(INVISIBLE))
    if isinstance(value, Real) and not isinstance(value, bool):
        return Numeric(str(value).removesuffix(".0"))
    return "" if value is None else str(value)


def text_rows(text: str, delimiter: str, place: str) -> Iterator[Row]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            yield Row(number, [_text(cell) for cell in cells])
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{place}, row {number}: cannot read the row ({error}). A cell that starts with a double "
            "quote must end with one, and quotes inside it are doubled"
        ) from None


def frame_rows(frame: Any) -> Iterator[Row]:
    """A DataFrame's rows, counted from 1. A named index counts as columns."""
    limits.check(len(frame), limits.ROWS, "rows", "the DataFrame")
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    yield Row(0, [_text(name) for name in frame.columns])
    values = frame.astype(object).where(frame.notna(), None)
    for number, cells in enumerate(values.itertuples(index=False, name=None), 1):
        yield Row(number, [_text(cell) for cell in cells])


def worksheets(content: bytes, place: str, sheet: str | None) -> dict[str, list[Row]]:
    """The rows of every worksheet, or of the one that is named, by title."""
    try:
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns of styles that it drops
            return _worksheets(content, place, sheet)
    except InputError:
        raise
    except Exception as error:  # a damaged workbook fails in the zip, XML or openpyxl layer, each in its way
        raise InputError(f"{place}: this is not a readable xlsx workbook ({error})") from None


def _worksheets(content: bytes, place: str, sheet: str | None) -> dict[str, list[Row]]:
    from openpyxl import load_workbook

    unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist())
    limits.check(unpacked, limits.TABLE_BYTES, "bytes once unpacked", place)
    # Read twice: a formula that was never calculated looks like an empty cell unless we see both.
    values, formulas = (load_workbook(io.BytesIO(content), read_only=True, data_only=only) for only in (True, False))
    titles = [each.title for each in values.worksheets]
    chosen = [title for title in titles if sheet is None or key(title) == key(sheet)]
    if not chosen:
        raise unknown("sheet", sheet, titles, place)
    return {title: list(_worksheet_rows(values[title], formulas[title], place)) for title in chosen}


def _worksheet_rows(values: Any, formulas: Any, place: str) -> Iterator[Row]:
    values.reset_dimensions()  # some programs record a size that is too small
    formulas.reset_dimensions()
    size = 0
    for number, (cells, sources) in enumerate(zip(values.rows, formulas.values, strict=True), 1):
        size += len(cells) + 1
        limits.check(size, limits.CELLS, "cells or more", place)
        yield Row(number, [_shown(cell, source) for cell, source in zip(cells, sources, strict=True)])


def _shown(cell: Any, source: object) -> str:
    if cell.value is None and source is not None and cell.data_type == "n":
        return "#UNCALCULATED!"
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(cell.value).zfill(len(cell.number_format))  # the id 7, displayed as 007
    return _text(cell.value)
