"""Look for mistakes in your own learner and its model."""

from argparse import ArgumentParser, Namespace

import cuewise
from cuewise.cache import use_compilation_cache
from cuewise.commands import common


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--learner", required=True, metavar="FILE.py:NAME", help="or a built-in name")
    common.add_set(parser)
    parser.add_argument("--design", metavar="DESIGN", help="a small design to try it on, in place of the usual one")


def run(flags: Namespace) -> int:
    use_compilation_cache()
    findings = cuewise.check(design=flags.design, **common.options(flags))
    print(findings)
    return 0 if findings.passed else 1
