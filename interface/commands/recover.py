"""Simulate people on a design, and see whether fits find their parameters and their learner."""

from argparse import ArgumentParser, Namespace

import cuewise
from cuewise.commands import common, resume
from cuewise.commands.fit import add_fitting


def add_flags(parser: ArgumentParser) -> None:
    common.add_design(parser)
    parser.add_argument("--people", type=int, metavar="N", help="how many each learner plays (default 100)")
    common.add_ranges(parser, "--vary", "where true values are drawn (default: the search range)")
    common.add_order(parser)
    add_fitting(parser, "ml|hierarchical")


def run(flags: Namespace) -> int:
    design = common.read_design(flags)
    return resume.compute(flags, cuewise.recover, design)
