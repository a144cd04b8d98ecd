"""Run a learner through a design."""

from argparse import ArgumentParser, Namespace

import cuewise
from cuewise.commands import common


def add_flags(parser: ArgumentParser) -> None:
    common.add_design(parser)
    common.add_learner(parser)
    common.add_order(parser)
    parser.add_argument(
        "--runs",
        type=int,
        metavar="N",
        help="run and keep N orders (default: size effects over enough, and keep run 1)",
    )
    common.add_plot_cues(parser)
    common.add_output(parser)


def run(flags: Namespace) -> int:
    design = common.read_design(flags)
    return common.compute(flags, cuewise.simulate, design)
