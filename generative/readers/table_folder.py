"""A folder of files as one table: which files belong to it, and how one person's files follow each other."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, groupby
from pathlib import Path

from cuewise.generative.errors import InputError, argument
from cuewise.generative.readers.columns import ParsedRow
from cuewise.generative.readers.table_file import SPREADSHEETS, SUFFIXES

FILE = "file"  # the column that a folder adds to each of its files
HIDDEN = (".", "~$")  # the second is the lock file of an open workbook
ALIKE_BY_CHANCE = 10  # two runs with fewer trials than this may well be the same

type Sequences = Mapping[str, list[ParsedRow]]


def tables_in(folder: Path) -> tuple[list[Path], list[str]]:
    """The files to read, and a note of any others. Beside spreadsheets, JSON is a copy or a description of them."""
    visible = [each for each in sorted(folder.iterdir()) if each.is_file() and not each.name.startswith(HIDDEN)]
    readable = [each for each in visible if each.suffix.lower() in SUFFIXES]
    chosen = [each for each in readable if each.suffix.lower() in SPREADSHEETS] or readable
    if not chosen:
        raise InputError(f"{folder}: this folder holds no CSV, TSV, xlsx, JSON, R or SPSS file")
    others = sorted({each.name for each in readable} - {each.name for each in chosen})
    return chosen, [f"Files that were not read: {', '.join(others[:5])}{', ...' * (len(others) > 5)}."] * bool(others)


def in_order_of_files(rows: Sequence[ParsedRow]) -> list[ParsedRow]:
    """One person's rows, with `run-2` before `run-10`."""
    keys = {place: re.sub("[0-9]+", lambda number: number[0].zfill(20), place) for place in {row.place for row in rows}}
    return sorted(rows, key=lambda row: keys[row.place])


def _files(rows: Sequence[ParsedRow]) -> dict[str, list[tuple]]:
    runs = groupby(rows, lambda row: row.place)
    return {place: [(row.stage, row.trial, row.response, row.rating) for row in own] for place, own in runs}


def _are_numbered(places: Sequence[str]) -> bool:
    """Whether the names differ only in their numbers, which then give their order."""
    return len({re.sub("[0-9]+", "0", place) for place in places}) == 1


def refuse_copies(sequences: Sequences) -> None:
    for participant, rows in sequences.items():
        files = _files(rows)
        for one, other in combinations(files, 2):
            if files[one] == files[other] and (len(files[one]) >= ALIKE_BY_CHANCE or not _are_numbered([one, other])):
                raise InputError(
                    f"participant {participant!r} is in both {one} and {other}, with the same trials and responses. "
                    f"Remove the copy, or leave it out with {argument('drop', f'{FILE}=NAME')}"
                )


def _spanning(sequences: Sequences) -> dict[str, list[str]]:
    places = {participant: list(dict.fromkeys(row.place for row in rows)) for participant, rows in sequences.items()}
    return {participant: own for participant, own in places.items() if len(own) > 1}


def notes(sequences: Sequences) -> list[str]:
    """Who spans several files."""
    if not (spanning := _spanning(sequences)):
        return []
    participant, places = next(iter(spanning.items()))
    names = ", then ".join(Path(place).name for place in places)
    return [f"People who span several files: {len(spanning):,}, such as {participant} ({names})."]


def doubts(sequences: Sequences) -> Iterator[str]:
    """`p1_test` sorts before `p1_training`, so only numbers can be trusted to give the order."""
    for participant, places in _spanning(sequences).items():
        if not _are_numbered(places):
            yield (
                f"the files of {participant!r} are read in the order {', '.join(Path(each).name for each in places)}, "
                f"as one sequence. If that is wrong, number their names, give the order with {argument('sort_by')}, "
                f"or add the column {FILE!r} to {argument('participant')}"
            )
            return
