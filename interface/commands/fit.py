"""Fit learners to people's responses, and compare them."""

import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace

import cuewise
from cuewise.commands import common, resume
from cuewise.commands.table_flags import add_people_flags, add_table_flags, read_people, several


def add_fitting(parser: ArgumentParser, methods: str) -> None:
    """The flags that `fit` and `recover` share."""
    parser.add_argument("--learner", action="append", metavar="L", help=f"{common.LEARNER}; repeatable")
    parser.add_argument("--method", metavar=methods, help="default: ml, which fits each person alone")
    common.add_set(parser)
    common.add_ranges(parser, "--search", "replace a search range")
    parser.add_argument("--lapse", action="store_true", help="also fit the share of responses that are guesses")
    parser.add_argument(
        "--scale-responses", action="store_true", help="also fit a response_scale for learners that have none"
    )
    parser.add_argument("--score", **several("STAGE[,...]"), help="count only these stages' responses; all teach")
    parser.add_argument("--starts", type=int, metavar="N", help="fewest places a search starts from (default 64)")
    parser.add_argument("--draws", type=int, metavar="N", help="draws a chain, in a hierarchical fit (default 1,000)")
    resume.add_scheduler(parser)
    common.add_output(parser)


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a table of trials with responses, or a folder of them")
    add_table_flags(parser, select=False)
    add_people_flags(parser)
    parser.add_argument(
        "--paired", action=BooleanOptionalAction, help="whether an id in several conditions is one person"
    )
    add_fitting(parser, "ml|pooled|hierarchical")


def run(flags: Namespace) -> int:
    people = read_people(flags.data, flags)
    print(people, end="\n\n", file=sys.stderr)
    return resume.compute(flags, cuewise.fit, people)
