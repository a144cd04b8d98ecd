"""What the commands whose work splits have in common: `--scheduler`, and going on after an interruption."""

import shutil
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cuewise.cache import cache_folder, forget_abandoned
from cuewise.commands import common

if TYPE_CHECKING:
    from cuewise.comparisons.reports.result import Result


def add_scheduler(parser: ArgumentParser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this dask scheduler (default: in this process)")


def compute(flags: Namespace, function: Callable[..., "Result"], *source: Any) -> int:
    """Like `common.compute`, but finished work waits in the user's cache until the result is saved."""
    request = sorted((name, value) for name, value in vars(flags).items() if name not in ("out", "scheduler", "run"))
    if not (unfinished := cache_folder("unfinished")):
        return common.compute(flags, function, *source)
    forget_abandoned(unfinished)
    folder = unfinished / sha256(repr((Path.cwd(), request)).encode()).hexdigest()[:16]
    if any(folder.glob("*.pickle")):
        print("note: going on from what an interrupted run had finished", file=sys.stderr)
    status = common.compute(flags, function, *source, resume=folder)
    shutil.rmtree(folder, ignore_errors=True)
    return status
