"""The possible outcomes of each row, for a table that does not state them."""

from cuewise.generative.designs.notation import quoted, unique
from cuewise.generative.designs.stages import carry_over, check_inferred
from cuewise.generative.errors import InputError, argument, at
from cuewise.generative.readers.columns import ParsedRow, RowsByPerson


def infer(
    sequences: RowsByPerson, outcomes: tuple[str, ...], place: str, has_stages: bool
) -> dict[str, list[ParsedRow]]:
    """A stage's possible outcomes are those named in it, on any row that shares its `options_by`."""
    seen: dict[tuple[str, str], set[str]] = {}
    for rows in sequences.values():
        for row in rows:
            seen.setdefault((row.options_by, row.stage), set()).update(row.trial.outcomes)
    named = {key: tuple(name for name in outcomes if name in names) for key, names in seen.items()}
    fix = (
        f"if it only marks trials without feedback, turn it into ? with {argument('recode')}; "
        "otherwise add a column called options, with the outcomes joined by dots"
    )
    for (owner, stage), names in named.items():
        with at(_joined(", ", place, repr(owner) if owner else "", f"stage {stage!r}" if has_stages else "")):
            check_inferred(names, outcomes, fix)
    complete = {}
    for participant, rows in sequences.items():
        possible = carry_over([named[row.options_by, row.stage] for row in rows])
        if not possible[0] and len(outcomes) > 1:
            raise InputError(f"{place}: no stage of {participant!r} names an outcome; add an options column")
        complete[participant] = [
            row._replace(possible=names or outcomes) for row, names in zip(rows, possible, strict=True)
        ]
    return complete


def describe(sequences: RowsByPerson, has_stages: bool, by: str | None) -> str:
    """A note of what was inferred, for each stage if there are any, and for each value of the column `by`."""
    kinds = unique((row.options_by, row.stage, row.possible) for rows in sequences.values() for row in rows)
    if not has_stages and not by:
        return f"Possible outcomes, inferred for the whole table (it has no stages): {quoted(kinds[0][2])}."
    parts = [
        f"{_joined(', ', owner if by else '', stage if has_stages else '')}: {quoted(possible)}"
        for owner, stage, possible in kinds[:30]
    ]
    scope = _joined(" and ", by, "stage" if has_stages else "")
    return f"Possible outcomes, inferred for each {scope}: {'; '.join(parts)}{'; ...' if len(kinds) > 30 else '.'}"


def _joined(joint: str, *parts: str | None) -> str:
    return joint.join(filter(None, parts))
