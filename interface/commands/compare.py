"""Compare a learner with its model's posterior, at every trial."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from itertools import chain

import cuewise
from cuewise.commands import common


def trial_numbers(text: str) -> Iterator[int]:
    """Trials from a list such as `1,5,10:20,100:1000:50`, in which a range includes its end.

    The effects' trials are always compared, so the word `effects` adds none.
    """
    ranges = []
    for part in text.split(","):
        if part.strip() == "effects":
            continue
        found = re.fullmatch(r"\s*(\d+)(?:[:-](\d+)(?::([1-9]\d*))?)?\s*", part)
        if not found or int(found[2] or found[1]) < int(found[1]):
            raise ArgumentTypeError(f"{part!r} is not a trial, FIRST:LAST, FIRST:LAST:STEP or the word effects")
        ranges.append(range(int(found[1]), int(found[2] or found[1]) + 1, int(found[3] or 1)))
    return chain(*ranges)


def add_flags(parser: ArgumentParser) -> None:
    common.add_design(parser)
    common.add_learner(parser)
    common.add_order(parser)
    common.add_judged_runs(parser)
    common.add_sampling(parser)
    parser.add_argument(
        "--tolerance", type=float, metavar="P", help="exit 1 if a gap exceeds P, or the reference is untrusted"
    )
    parser.add_argument(
        "--at",
        type=trial_numbers,
        metavar="1,5,10:100:10",
        help="only these trials and the effects'; `effects`, for the latter alone",
    )
    parser.add_argument("--keep-draws", metavar="thinned|all", help="what posterior.nc holds (default thinned)")
    common.add_plot_cues(parser)
    common.add_output(parser)


def run(flags: Namespace) -> int:
    design = common.read_design(flags)
    return common.compute(flags, cuewise.compare, design)
