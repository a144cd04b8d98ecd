"""Search a learner's parameters for the signs that each effect can take."""

from argparse import ArgumentParser, Namespace

import cuewise
from cuewise.commands import common


def add_flags(parser: ArgumentParser) -> None:
    common.add_design(parser)
    common.add_learner(parser)
    common.add_ranges(parser, "--vary", "search another range")
    parser.add_argument("--samples", type=int, metavar="N", help="parameter sets in the global search (default 4096)")
    parser.add_argument("--orders", type=int, metavar="N", help="orders that a score is averaged over (default 10)")
    parser.add_argument("--threshold", type=float, metavar="S", help="scores within ±S count as zero (default .0001)")
    common.add_order(parser)
    common.add_output(parser)


def run(flags: Namespace) -> int:
    design = common.read_design(flags)
    return common.compute(flags, cuewise.adequacy, design)
