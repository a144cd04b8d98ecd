"""Recompute every figure and claim of both papers, and the table of effects."""

from argparse import ArgumentParser, Namespace

import cuewise
from cuewise.commands import common, resume


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--no-table", dest="table", action="store_false", help="leave out the table of effects, which takes longest"
    )
    resume.add_scheduler(parser)
    common.add_output(parser)


def run(flags: Namespace) -> int:
    return resume.compute(flags, cuewise.replicate)
