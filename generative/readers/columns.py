"""From rows of text to trials: which column is which, and what each row says.

Nothing is inferred here, and each row stands alone. `tables` puts the rows together.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from cuewise.generative.designs.design import EVERYONE
from cuewise.generative.designs.notation import Amounts, Ending, TrialType, refuse_repeats, tidy
from cuewise.generative.errors import InputError, argument, at, unknown
from cuewise.generative.readers import parse_cells
from cuewise.generative.readers.table_file import Numeric, Sheet

NO_STAGE = "all"
DECIMALS = {"point": ".", "comma": ",", ".": ".", ",": ","}


@dataclass(frozen=True)
class Layout:
    """Which columns of a table hold what. A field that is left out means the column of its own name.

    Args:
        participant: The column, or columns, that together identify a sequence.
        cues: One column of names joined by dots, or a column of values for each cue.
        outcome: The column of outcomes.
        stage: The column of stages.
        response: The column of people's responses.
        options: The column of each row's possible outcomes, joined by dots.
        letters: Whether each letter in the cues column is a cue, so that `AB` is A and B.
        sheet: The worksheet, if several in a workbook hold a table.
        decimal: "point" or "comma". It is needed only for numbers such as 1,250.
        encoding: The encoding of a text file that is not UTF-8, UTF-16 or Windows-1252, such as "cp1251".

    Raises:
        InputError: If a name is empty or is not text, or the fields contradict each other.
    """

    participant: tuple[str, ...] = ()
    cues: tuple[str, ...] = ()
    outcome: str | None = None
    stage: str | None = None
    response: str | None = None
    options: str | None = None
    letters: bool = False
    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        for name in ("participant", "cues"):
            columns = getattr(self, name) or ()
            object.__setattr__(self, name, (columns,) if isinstance(columns, str) else tuple(columns))
        singles = (self.outcome, self.stage, self.response, self.options, self.sheet, self.encoding)
        for value in (*self.participant, *self.cues, *(each for each in singles if each is not None)):
            if not isinstance(value, str) or not value.strip():
                raise InputError(f"a column or sheet is named by text that is not empty, not {value!r}")
        object.__setattr__(self, "cues", tuple(map(tidy, self.cues)))
        if self.decimal is not None and self.decimal not in DECIMALS:
            raise unknown("decimal mark", self.decimal, ["point", "comma"])
        if self.letters and len(self.cues) > 1:
            raise InputError(
                f"{argument('letters', True)} reads one column of cues, but {argument('cues')} names several"
            )

    def required(self) -> dict[str, str]:
        """The columns that the table must have, each with its role."""
        roles = {
            "cues": self.cues or ["cues"],
            "outcome": [self.outcome or "outcome"],
            "participant": self.participant,
            **{role: [getattr(self, role)] for role in ("stage", "response", "options")},
        }
        return {column: role for role, columns in roles.items() for column in columns if column}


class ParsedRow(NamedTuple):
    """One row of a table, understood."""

    number: int  # as a spreadsheet or an editor shows it
    stage: str
    trial: TrialType
    possible: tuple[str, ...]
    response: str  # as written; empty if there is none


class Columns(NamedTuple):
    """Where each role is in the sheet. A role has one column or none, but the first two may have more."""

    participant: list[int]
    cues: list[int]
    outcome: list[int]
    stage: list[int]
    response: list[int]
    options: list[int]
    trial: list[int]

    def unread(self, sheet: Sheet) -> list[str]:
        """The names of the columns that have no role."""
        used = {column for each in self for column in each}
        return [name for column, name in enumerate(sheet.header) if name and column not in used]


def find_columns(sheet: Sheet, layout: Layout) -> Columns:
    """The columns that the layout names, and for other roles the column of the role's own name."""
    found = {}
    for role in Columns._fields:
        names = getattr(layout, role, None) or ()
        found[role] = [sheet.column(name) for name in ([names] if isinstance(names, str) else names)]
    taken = [column for columns in found.values() for column in columns]
    for role in Columns._fields:
        column = None if found[role] else sheet.find(role)
        if column is not None and (column not in taken or role in ("cues", "outcome")):
            found[role] = [column]
    with at(f"{sheet.place}: each column has one use"):
        refuse_repeats((sheet.header[column] for each in found.values() for column in each), "column")
    return Columns(**found)


def _read_column[T](sheet: Sheet, column: int, read: Callable[[str], T]) -> list[T]:
    """`read` applied to every cell of a column, but only once to each distinct cell."""
    known: dict[tuple[type, str], T] = {}
    values = []
    for row in sheet.rows:
        cell = row.cells[column]
        if (type(cell), cell) not in known:
            with at(sheet.where(row, column)):
                known[type(cell), cell] = read(cell)
        values.append(known[type(cell), cell])
    return values


def _read_optional[T](sheet: Sheet, columns: list[int], read: Callable[[str], T], default: T) -> list[T]:
    return _read_column(sheet, columns[0], read) if columns else [default] * len(sheet.rows)


def read_participants(sheet: Sheet, columns: list[int]) -> list[str]:
    """The participant of each row."""
    if not columns:
        return [EVERYONE] * len(sheet.rows)
    ids = list(zip(*(_read_column(sheet, column, parse_cells.read_text) for column in columns), strict=True))
    with at(f"{sheet.place}: with its columns joined by /"):
        refuse_repeats(("/".join(parts) for parts in set(ids)), "participant")
    return ["/".join(parts) for parts in ids]


def _number_reader(sheet: Sheet, columns: Columns, layout: Layout) -> parse_cells.Numbers:
    """Reads numbers with the decimal mark that the layout states, or else the one that the table uses."""
    if layout.decimal:
        return parse_cells.Numbers(DECIMALS[layout.decimal], stated=True)

    def written_as_text(chosen: list[int]) -> set[str]:
        every = (row.cells[column] for row in sheet.rows for column in chosen)
        return {cell for cell in every if not isinstance(cell, Numeric)}

    may_hold_sizes = written_as_text(columns.cues + columns.outcome)
    sizes = [size for cell in may_hold_sizes for size in re.findall(r"\(([^()]*)\)", cell)]
    values = written_as_text(columns.cues) if len(columns.cues) > 1 else set()
    return parse_cells.Numbers.infer(map(str.strip, [*sizes, *values]), sheet.delimiter)


def _read_cues(sheet: Sheet, columns: list[int], numbers: parse_cells.Numbers, layout: Layout) -> list[Amounts]:
    if len(columns) == 1:
        return _read_column(sheet, columns[0], partial(parse_cells.read_cues, numbers=numbers, letters=layout.letters))
    names = layout.cues  # as the user gave them, whatever the letter case of the header
    values = [_read_column(sheet, column, partial(parse_cells.read_value, numbers=numbers)) for column in columns]
    return [tuple(cue for cue in zip(names, row, strict=True) if cue[1]) for row in zip(*values, strict=True)]


def parse_rows(sheet: Sheet, columns: Columns, layout: Layout) -> list[ParsedRow]:
    """Each row as a trial. Its possible outcomes are empty unless the table has options."""
    numbers = _number_reader(sheet, columns, layout)
    no_options: tuple[str, ...] = ()
    no_results: tuple[Ending, ...] = ()
    parts = zip(
        sheet.rows,
        _read_optional(sheet, columns.stage, parse_cells.read_text, NO_STAGE),
        _read_cues(sheet, columns.cues, numbers, layout),
        _read_optional(sheet, columns.outcome, partial(parse_cells.read_outcome, numbers=numbers), no_results),
        _read_optional(sheet, columns.options, parse_cells.read_options, no_options),
        _read_optional(sheet, columns.response, str, ""),
        strict=True,
    )
    parsed = []
    for row, stage, cues, results, options, response in parts:
        trial = TrialType(cues, results)
        for name in trial.outcomes:
            if options and name not in options:
                place = f"{sheet.where(row, columns.outcome[0])}: not among this row's options"
                raise unknown("outcome", name, options, place)
        parsed.append(ParsedRow(row.number, stage, trial, options, response))
    return parsed
