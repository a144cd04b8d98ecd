"""List the designs, models and learners, or one learner's parameters."""

from argparse import ArgumentParser, Namespace

import cuewise


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="designs, learners, models, a topic, or a learner")


def run(flags: Namespace) -> int:
    found = cuewise.catalogue()
    print(found if flags.name is None else found.describe(flags.name))
    return 0
