"""Score learners on published phenomena."""

from argparse import ArgumentParser, Namespace
from functools import partial

import cuewise
from cuewise.commands import common, resume
from cuewise.commands.table_flags import add_configural


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--learner", action="append", metavar="L", help="a built-in name or FILE.py:NAME; repeatable (default: all)"
    )
    parser.add_argument(
        "--phenomenon", action="append", metavar="P", help="a topic, or any design; repeatable (default: every topic)"
    )
    common.add_set(parser)
    add_configural(parser)
    parser.add_argument(
        "--no-references", dest="references", action="store_false", help="leave out the posteriors, which take longest"
    )
    parser.add_argument(
        "--runs",
        type=int,
        metavar="N",
        help="orders over which the defaults are judged (default 200, and more if undecided)",
    )
    parser.add_argument(
        "--samples", type=int, metavar="N", help="parameter sets that a search begins with (default 512); 0 for none"
    )
    resume.add_scheduler(parser)
    common.add_output(parser)


def run(flags: Namespace) -> int:
    return resume.compute(flags, partial(cuewise.benchmark, configural=flags.configural))
