"""Fit learners to people's responses or to group means, and compare them."""

import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from functools import partial

import cuewise
from cuewise.commands import common, resume
from cuewise.commands.table_flags import (
    add_means_flags,
    add_people_flags,
    add_table_flags,
    read_people,
    several,
    table_options,
)
from cuewise.generative.errors import InputError, argument

ONLY_FOR_TRIALS = ("method", "draws", "score", "paired", "missing")
ONLY_FOR_MEANS = ("order", "runs", "intervals")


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
    parser.add_argument(
        "data",
        nargs="+",
        metavar="DATA",
        help="a table of trials, a folder of them, a table of means, or a design with published means; or several",
    )
    add_table_flags(parser, select=False)
    add_people_flags(parser)
    parser.add_argument(
        "--paired", action=BooleanOptionalAction, help="whether an id in several conditions is one person"
    )
    parser.add_argument("--block-size", type=int, metavar="N", help="the trials in each block of a learning curve")
    means = add_means_flags(parser)
    common.add_order(means)
    means.add_argument("--runs", type=int, metavar="N", help="the orders over which choices are averaged (default 64)")
    means.add_argument("--intervals", action=BooleanOptionalAction, help="whether to find them (default: yes)")
    add_fitting(parser, "ml|pooled|hierarchical")


def run(flags: Namespace) -> int:
    from cuewise.generative.readers.layout import as_layout, is_of_means  # `--help` should not wait for NumPy
    from cuewise.generative.readers.load_design import is_design

    layout = table_options(flags)["layout"]
    if is_of_means(as_layout(layout)) or any(map(is_design, flags.data)):
        _refuse(flags, ONLY_FOR_TRIALS, "a table of trials, and these are group means")
        function = partial(cuewise.fit_means, design=flags.design, layout=layout, configural=flags.configural)
        return resume.compute(Namespace(**vars(flags) | {"command": "fit_means"}), function, flags.data)

    _refuse(flags, ONLY_FOR_MEANS, "group means, and this is a table of trials")
    people = read_people(flags.data, flags)
    print(people, end="\n\n", file=sys.stderr)
    return resume.compute(flags, cuewise.fit, people)


def _refuse(flags: Namespace, names: tuple[str, ...], what: str) -> None:
    for name in names:
        if vars(flags)[name] is not None:
            raise InputError(f"{argument(name)} applies only to {what}")
