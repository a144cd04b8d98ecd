"""Signs that a table's stimuli are not being split into cues as its author meant."""

import re
from collections import Counter
from collections.abc import Iterator

from cuewise.generative.designs.notation import Amounts, unique
from cuewise.generative.errors import argument
from cuewise.generative.readers.cells import plain
from cuewise.generative.readers.layout import Layout
from cuewise.generative.readers.name_warnings import file_extension, hidden_compound, is_no_value, lookalikes, pieces
from cuewise.generative.readers.parse_cells import TAG, pictures
from cuewise.generative.readers.table_rows import Rows

JOINTS = ("+", ",", ";", "&", "|", " and ")


def of_cues(rows: Rows, layout: Layout, cues: tuple[str, ...]) -> Iterator[str]:
    """The text of each warning that the cues deserve."""
    kinds = unique(row.trial.cues for row in rows.parsed)
    if len(layout.cues) > 1:
        values = [{dict(kind).get(name, 0.0) for kind in kinds} for name in layout.cues]
        are_whole = all(value.is_integer() and value >= 0 for column in values for value in column)
        if are_whole and any(len(column - {0}) > 1 for column in values):
            yield (
                f"the whole numbers in {', '.join(layout.cues)} are read as amounts of {len(layout.cues)} cues; "
                f"if they say which stimulus was shown, then in place of {argument('cues')} {_as_names(layout, kinds)}"
            )
    if not layout.letters:
        yield from lookalikes("cue", cues)
    if set(cues) == {"0", "1"}:
        yield "0 and 1 are read as the names of two cues; for presence and absence, write a name and -"
    for name in cues:
        prefix = max((f"{each}_" for each in layout.features if name.startswith(f"{each}_")), key=len, default="")
        word = name.removeprefix(prefix)
        if is_no_value(word) and not (word.isdecimal() and f"{prefix}{int(word) - 1}" in cues):  # 99 may follow 98
            yield f"{word!r} is read as the name of a cue; if it means none, turn it into - with {argument('recode')}"
    columns = rows.roles["cues"] + rows.roles["cue_names"]
    if not layout.letters and not layout.cue_separator:
        doubts: list[str] = []
        if len(rows.roles["cues"]) == 1:
            doubts += _badly_split([tuple(dict(kind)) for kind in kinds], cues, columns[0])
        if len(columns) == 1 and max(map(len, kinds)) == 1:
            doubts = doubts or [*_shared_parts(cues, columns[0])]
        yield from doubts
    yield from _emptied_columns(rows, layout)
    yield from _odd_markup(rows, layout)


def _as_names(layout: Layout, kinds: tuple[Amounts, ...]) -> str:
    """No stimulus is in two positions at once, so a number that is twice on a row is a level of two features."""
    columns = list(layout.cues)
    advice = f"use {argument('features', columns)}"
    if all(len(set(dict(kind).values())) == len(kind) for kind in kinds):
        advice = f"use {argument('cue_names', columns)} or, if each column has stimuli of its own, {advice}"
    if with_zeros := [f"{name}:0=" for name in columns if any(name not in dict(kind) for kind in kinds)]:
        advice += f"; if 0 is no stimulus, add {argument('recode', with_zeros, repeated=True)}"
    return advice


def _emptied_columns(rows: Rows, layout: Layout) -> Iterator[str]:
    for column in rows.roles["cue_names"]:
        cells = set(map(plain, rows.written[column])) - {""}
        if len(cells) > 1 and cells <= {plain(old) for old, new in layout.codes(column).items() if not new}:
            yield f"every cue in {column!r} is recoded as nothing; if its codes are its own, use {argument('features')}"


def _shared_parts(cues: tuple[str, ...], column: str) -> Iterator[str]:
    """Names whose parts recur in other names. Only between the names of files is a space taken to join two."""
    are_files = all(file_extension([tuple(word.split("."))]) for cue in cues for word in cue.split())
    for joint in (*JOINTS, " ") if are_files else JOINTS:
        parts = {cue: [part.strip("[]'\" ") for part in cue.split(joint)] for cue in cues if "<" not in cue}
        uses = Counter(part for split in parts.values() for part in set(split) if part)
        if joined := [cue for cue, split in parts.items() if sum(uses[part] > 1 for part in split) > 1]:
            yield _is_several(joined[0], column, joint)
            return


def _odd_markup(rows: Rows, layout: Layout) -> Iterator[str]:
    """The pictures in a cell of HTML are its cues, and a cell without any is one cue."""
    for column in rows.roles["cue_names"] + (() if layout.cue_separator else rows.roles["cues"]):
        codes = layout.codes(column)
        cells = [cell for cell in unique(rows.written[column]) if re.search(TAG, cell) and cell not in codes]
        first: dict[tuple[str, ...], str] = {}
        for cell in filter(pictures, cells):
            if (other := first.setdefault(pictures(cell), cell)) != cell:
                yield (
                    f"only pictures are read as cues, so {other!r} and {cell!r} are the same; "
                    f"if the difference matters, name their cues with {argument('recode')}"
                )
                return
        if len(first) > 1 and (always := set.intersection(*map(set, first))):
            yield (
                f"{min(always)!r} is in every cell, and is read as a cue; "
                f"if it is only decoration, name each cell's cues with {argument('recode')}"
            )
        texts = {cell: set(map(str.strip, re.split(TAG, cell))) - {""} for cell in cells if not pictures(cell)}
        uses = Counter(text for in_cell in texts.values() for text in in_cell)
        for cell, in_cell in texts.items():
            varying = [text for text in in_cell if uses[text] < len(texts)]
            joint = re.search(rf"[^>\s]\s*((?:{TAG}\s*)+)[^<\s]", cell)
            if joint and len(varying) > 1 and any(uses[text] > 1 for text in varying):
                yield _is_several(cell, column, joint[1].strip())
                return


def _is_several(name: str, column: str, separator: str) -> str:
    fix = f"{argument('cues', column)} {argument('cue_separator', separator)}"
    return f"{name!r} is read as one cue; if it is several, use {fix}"


def _badly_split(compounds: list[tuple[str, ...]], cues: tuple[str, ...], column: str) -> Iterator[str]:
    if parts := file_extension(compounds):
        yield (
            f"{'.'.join(parts)!r} is split at its dot, so {parts[-1]!r} is read as a cue; if each cell is one name, "
            f"use {argument('cue_names', column)}, and if it lists several, {argument('cue_separator')}"
        )
    in_compounds = {name for names in compounds if len(names) > 1 for name in names}
    alone = [cue for cue in cues if cue not in in_compounds]
    if compound := hidden_compound(alone, cues, uses_dots=bool(in_compounds)):
        joint = re.search(r"[+,;&|/]", compound) or re.search(r"\s", compound)
        fix = argument("cue_separator", joint[0]) if joint else argument("letters", True)
        if not joint and any(len(part) > 1 for part in pieces(compound)):
            fix = argument("recode", f"{column}:{compound}={'.'.join(pieces(compound))}")
        yield f"{compound!r} is read as one cue; if it is several, join them with dots or use {fix}"
