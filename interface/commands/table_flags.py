"""The flags that say how to read a table of trials, shared by every command that takes one."""

import argparse
import csv
from dataclasses import fields
from typing import Any

import cuewise


def add_table_flags(parser: argparse.ArgumentParser, *, people: bool = False) -> None:
    """With `people`, the flags for everyone's responses; without, those for one sequence of trials."""
    flags = parser.add_argument_group("for a table of trials (CSV, TSV or xlsx)")
    several: dict[str, Any] = {"metavar": "COLUMN[,...]", "type": _columns, "action": "extend"}
    if people:
        flags.add_argument("--response", metavar="COLUMN", help="the column of responses")
        flags.add_argument("--missing", action="append", metavar="WORD", help="marks a missed response; repeatable")
        flags.add_argument("--design", metavar="DESIGN", help="look the outcomes up here, by stage and cues")
    else:
        flags.add_argument("--select", metavar="ID", help="the participant to run, if the table holds several")
    flags.add_argument("--participant", **several, help="the column or columns that identify a sequence")
    flags.add_argument("--cues", **several, help="a column of names joined by dots, or one column per cue")
    flags.add_argument("--outcome", metavar="COLUMN", help="the column of outcomes")
    flags.add_argument("--stage", metavar="COLUMN", help="the column of stages")
    flags.add_argument("--options", metavar="COLUMN", help="the column of possible outcomes, joined by dots")
    flags.add_argument("--letters", action="store_true", help="each letter in the cues column is a cue")
    flags.add_argument("--sheet", metavar="NAME", help="the worksheet, if several hold a table")
    flags.add_argument("--decimal", choices=["point", "comma"], help="the decimal mark, where it is unclear")
    flags.add_argument("--encoding", metavar="NAME", help="of a text file that is not UTF-8, such as cp1251")


def layout_flags() -> list[str]:
    return [field.name for field in fields(cuewise.Layout)]


def table_options(namespace: argparse.Namespace) -> dict[str, Any]:
    """The `select` and `layout` arguments of `load_design`; each is None if no flag sets it."""
    given = {
        name: getattr(namespace, name) for name in layout_flags() if getattr(namespace, name, None) not in (None, False)
    }
    return {"select": getattr(namespace, "select", None), "layout": cuewise.Layout(**given) if given else None}


def _columns(text: str) -> list[str]:
    """Names separated by commas. One that holds a comma goes in double quotes."""
    return next(csv.reader([" ".join(text.split())], skipinitialspace=True)) or [""]
