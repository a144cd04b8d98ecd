"""A folder of files as one table: which files belong to it, whose each is, and how one person's follow each other."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, groupby, product
from pathlib import Path
from typing import NamedTuple

from cuewise.generative.designs.notation import first_few, refuse_repeats, tidy
from cuewise.generative.errors import InputError, argument, at
from cuewise.generative.readers.columns import ParsedRow, RowsByPerson
from cuewise.generative.readers.table_file import SPREADSHEETS, SUFFIXES

FILE = "file"  # the column that a folder adds to each of its files
HIDDEN = (".", "~$", "__MACOSX")  # the second is the lock file of an open workbook
ALIKE_BY_CHANCE = 10  # two runs with fewer trials than this may well be the same
RUN = r"(?i)(?:^|[-_. /]|(?<=[0-9]))(?:run|ses|sess|session|block|day)[-_ ]?[0-9]+"
DATE = r"(?:19|20)[0-9]{2}[-_.]?(?:[01][0-9]|[A-Z][a-z]{2})[-_.]?[0-3][0-9]"
NUMBERED_PERSON = rf"(?:sub|subj|subject|participant|p|pp|ppt|s|vp|id)[-_ ]?[0-9]+|^(?!{DATE})[0-9]+"
PERSON = rf"(?i)(?<![^\W_])(?:sub-[^\W_]+|{NUMBERED_PERSON})(?![^\W_])"
WORD = r"[0-9]+|[^\W\d_]+"
WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}


class Member(NamedTuple):
    """One of a folder's files."""

    path: Path
    name: str  # its path within the folder
    parts: dict[str, str]  # of that, by the names that a pattern gives them
    person: str  # whose it is, if nothing else says


def tables_in(folder: Path, patterns: Sequence[str]) -> tuple[list[Member], list[str]]:
    """The files to read, and a note of any others.

    Without patterns, these are the folder's own tables or, if it has none, those of its subfolders.
    """
    readable = _readable(folder, deep=bool(patterns)) or _readable(folder, deep=True)
    if not readable:
        raise InputError(f"{folder}: this folder holds no CSV, TSV, xlsx, JSON, R or SPSS file")
    chosen: dict[str, dict[str, str]] = {}
    for pattern in patterns:
        if not (matching := _matching(pattern, readable)):
            raise InputError(f"{folder}: no file matches {argument('files', pattern)}; it holds {_some(readable)}")
        chosen |= matching
    if not patterns:
        chosen = {name: {} for name in _preferred(readable)}

    people = _people(list(chosen))
    members = [Member(folder / name, tidy(name), parts, people[name]) for name, parts in chosen.items()]
    notes = []
    if others := [name for name in readable if name not in chosen]:
        notes.append(f"Files that were not read: {_some(others)}.")
    if not patterns and (inner := _subfolders(folder)):
        if any("/" in name for name in chosen):
            notes.append(f"The files are in subfolders ({_some(inner)}); to read only some, see {argument('files')}.")
        else:
            notes.append(f"Subfolders that were not read: {_some(inner)}. See {argument('files')}.")
    return members, notes


def pattern_below(folder: Path) -> str:
    """A pattern for the tables in the folder's subfolders, if they hold any."""
    below = _preferred([name for name in _readable(folder, deep=True) if "/" in name])
    return f"*/**/*{Path(below[0]).suffix}" if below else ""


def _preferred(names: list[str]) -> list[str]:
    """Beside spreadsheets, JSON is a copy or a description of them."""
    return [name for name in names if name.lower().endswith(SPREADSHEETS)] or names


def _subfolders(folder: Path) -> list[str]:
    return [each.name for each in sorted(folder.iterdir()) if each.is_dir() and not each.name.startswith(HIDDEN)]


def _some(names: Sequence[str]) -> str:
    return first_few(names, 5)


def _readable(folder: Path, deep: bool) -> list[str]:
    files = [each.name for each in sorted(folder.iterdir()) if each.is_file() and not each.name.startswith(HIDDEN)]
    names = [name for name in files if name.lower().endswith(SUFFIXES)]
    for inner in _subfolders(folder) if deep else ():
        if not (folder / inner).is_symlink():  # it might lead back here
            names += [f"{inner}/{name}" for name in _readable(folder / inner, deep)]
    return names


def _matching(pattern: str, names: list[str]) -> dict[str, dict[str, str]]:
    """The names that match, in the order of their numbers, each with its parts that the pattern has in braces."""
    pieces = re.findall(r"\*\*/|\{[^\W\d]\w*\}|.", pattern)
    braces = [piece for piece in pieces if piece.endswith("}") and len(piece) > 1]
    with at(argument("files", pattern)):
        refuse_repeats(braces, "the name")
    meanings = WILDCARDS | {piece: f"(?P<{piece[1:-1]}>[^/]+?)" for piece in braces}
    expression = "".join(meanings.get(piece, re.escape(piece)) for piece in pieces)
    matches = {name: re.fullmatch(expression, tidy(name)) for name in sorted(names, key=_by_number)}
    return {name: match.groupdict() for name, match in matches.items() if match}


def _people(names: list[str]) -> dict[str, str]:
    """Each file is a person, but for those whose paths differ only in the number of a run or a session."""
    stems = {name: Path(name).with_suffix("").as_posix() for name in names}
    whose = {name: re.sub(RUN, "", stem).strip("-_. /") for name, stem in stems.items()}
    distinct = set(whose.values())
    has_ids = all(distinct) and (len(distinct) > 1 or all(map(_label, distinct)))  # else the runs may be people
    is_joined = has_ids and len(distinct) < len(set(stems.values()))
    whose = whose if is_joined else stems

    # The shortest name that tells them apart.
    last_parts = {name: path.rpartition("/")[2] for name, path in whose.items()}
    labels = {name: _label(path) for name, path in whose.items()}
    for short in (labels, last_parts) if is_joined else (last_parts, labels):
        if all(short.values()) and len(set(short.values())) == len(set(whose.values())):
            return short
    return whose


def _label(path: str) -> str:
    return match[0] if (match := re.search(PERSON, path)) else ""


def shared_ids(members: Sequence[Member]) -> Iterator[str]:
    """A warning if files that are taken for different people, such as `p1_training` and `p1_test`, have one id."""
    ids = _likely_ids([member.name for member in members])
    first: dict[str, Member] = {}
    for member in members:
        match = ids.get(member.name)
        other = first.setdefault(member.name[: match.end()], member) if match else member
        if match and other.person != member.person:
            pattern = _pattern_for(match, ids) if len(ids) == len(members) else ""
            fix = argument("files", pattern) if pattern else f"{argument('files')}, with {{participant}} for the id"
            yield f"{other.name} and {member.name} are taken for two people; if they are one, use {fix}"
            return


def _likely_ids(names: list[str]) -> dict[str, re.Match[str]]:
    """The part of each name that looks like an id.

    Failing any, it is the first word that varies, if the same few endings follow each: `anna_1`, `anna_2`, `ben_1`...
    """
    if len(set(map(_label, names))) > 1:  # a single one may be the number of the study
        return {name: match for name in names if (match := re.search(PERSON, name))}
    for words in zip(*(re.finditer(WORD, name) for name in names), strict=False):
        if len(starts := {word.string[: word.end()] for word in words}) > 1:
            endings = {word.string[word.end() :] for word in words}
            is_crossed = len(endings) <= len(starts) and len(names) >= 0.75 * len(starts) * len(endings)
            return dict(zip(names, words, strict=True)) if is_crossed else {}
    return {}


def _pattern_for(match: re.Match[str], ids: dict[str, re.Match[str]]) -> str:
    """A pattern that takes in every file and finds just these people, if there is a simple one."""
    before, after = match.string[: match.start()], match.string[match.end() :]
    endings = (f"{after[0]}{'**/*' if '/' in after else '*'}", "?")
    whose = {name: name[: each.end()] for name, each in ids.items()}
    for start, ending in product((before, re.sub(r"[^-_. /]+", "*", before)), endings):
        pattern = f"{start}{{participant}}{ending}{Path(after).suffix}"
        people = {name: parts["participant"] for name, parts in _matching(pattern, list(ids)).items()}
        pairs = {(whose[name], person) for name, person in people.items()}
        if len(people) == len(ids) and len(pairs) == len(set(whose.values())) == len(set(people.values())):
            return pattern
    return ""


def _by_number(name: str) -> str:
    return re.sub("[0-9]+", lambda number: number[0].zfill(20), name)


def in_order_of_files(rows: Sequence[ParsedRow]) -> list[ParsedRow]:
    """One person's rows, with `run-2` before `run-10`."""
    keys = {place: _by_number(place) for place in {row.place for row in rows}}
    return sorted(rows, key=lambda row: keys[row.place])


def _files(rows: Sequence[ParsedRow]) -> dict[str, list[tuple]]:
    runs = groupby(rows, lambda row: row.place)
    return {place: [(row.stage, row.trial, row.response, row.rating) for row in run] for place, run in runs}


def _are_numbered(places: Sequence[str]) -> bool:
    """Whether the names differ only in their numbers, which then give their order."""
    folders = {re.sub(RUN, "", Path(place).parent.as_posix()) for place in places}
    return len(folders) == len({re.sub("[0-9]+", "0", place) for place in places}) == 1


def refuse_copies(sequences: RowsByPerson) -> None:
    """Refuse a person who has the same trials and responses in two files."""
    for participant, rows in sequences.items():
        files = _files(rows)
        for one, other in combinations(files, 2):
            if files[one] == files[other] and (len(files[one]) >= ALIKE_BY_CHANCE or not _are_numbered([one, other])):
                raise InputError(
                    f"participant {participant!r} is in both {one} and {other}, with the same trials and responses. "
                    f"Remove the copy, or leave it out with {argument('drop', f'{FILE}=NAME')}"
                )


def _spanning(sequences: RowsByPerson) -> dict[str, list[str]]:
    places = {participant: list(dict.fromkeys(row.place for row in rows)) for participant, rows in sequences.items()}
    return {participant: files for participant, files in places.items() if len(files) > 1}


def notes(sequences: RowsByPerson) -> list[str]:
    """Who spans several files."""
    if not (spanning := _spanning(sequences)):
        return []
    participant, places = next(iter(spanning.items()))
    names = ", then ".join(Path(place).name for place in places)
    return [f"People who span several files: {len(spanning):,}, such as {participant} ({names})."]


def doubts(sequences: RowsByPerson, apart: str) -> Iterator[str]:
    """Only numbers can be trusted to give the order: `p1_test` sorts before `p1_training`, and an id may be reused.

    `apart` is the option that makes a person of each file.
    """
    for participant, places in _spanning(sequences).items():
        names = [Path(place).name for place in places]
        has_dates = len({date for name in names for date in re.findall(DATE, name)}) > 1
        if has_dates or not _are_numbered(places):
            yield (
                f"the files of {participant!r} are read in the order {', '.join(names)}, as one sequence. If each "
                f"starts afresh, use {apart}; if the order is wrong, give {argument('files')} a pattern for each, "
                f"in turn, or use {argument('sort_by')}"
            )
            return
