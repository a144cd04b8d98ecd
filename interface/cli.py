"""The command line. It exits with 0 when done, 1 when a requested check failed, and 2 on bad input."""

import argparse
import atexit
import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from typing import Any, NoReturn

import cuewise
from cuewise import interrupts
from cuewise.generative.errors import CuewiseWarning, InputError, naming_flags, unknown
from cuewise.generative.provenance import Record, recording
from cuewise.inference.threads import cores

COMMANDS = (
    "list",
    "show",
    "simulate",
    "compare",
    "explain",
    "map",
    "adequacy",
    "benchmark",
    "replicate",
    "fit",
    "recover",
    "discriminate",
    "check",
    "explore",
)
SHARING = ("map", "benchmark", "replicate")  # whose tasks keep two processes busy
PLACES = ("--out", "--scheduler")  # where the work is done and kept, which changes no result


class Parser(argparse.ArgumentParser):
    """Flags must be spelled out, so that a new one can never change what an old script means."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # so that -100:100 is a value, not a flag

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = Parser(prog="cuewise", description="Is an effect in the model, or in the approximation?")
    parser.add_argument("--version", action="version", version=f"cuewise {cuewise.__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = import_module(f"cuewise.commands.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_flags(command)
        command.set_defaults(run=module.run)
    if arguments and not arguments[0].startswith("-") and arguments[0] not in COMMANDS:
        raise unknown("command", arguments[0], COMMANDS)
    flags, extra = parser.parse_known_args(arguments or ["--help"])
    if extra:
        valid = commands.choices[flags.command]._option_string_actions
        raise unknown("argument", extra[0].partition("=")[0], valid, f"cuewise {flags.command}")
    return flags


def without_places(words: Sequence[str]) -> list[str]:
    """A command line that has been parsed, without the flags in PLACES.

    >>> without_places(["map", "--vary", "rate=0:1", "--out", "here", "value", "--scheduler=there", "--seed", "1"])
    ['map', 'value', '--vary', 'rate=0:1', '--seed', '1']
    """
    kept: list[str] = []
    remaining = iter(words)
    after_a_place = False
    for word in remaining:
        flag, equals, _ = word.partition("=")
        if flag in PLACES and not equals:
            next(remaining, None)
        if flag not in PLACES:  # a design that followed a place must not become a value of the flag before that
            kept.insert(1 if after_a_place and not word.startswith("-") else len(kept), word)
        after_a_place = flag in PLACES
    return kept


def _own_the_process(flags: argparse.Namespace, until_done: ExitStack) -> None:
    """Settings for the whole process, which only the program may make, and not a caller of `main`."""
    if flags.command != "explore":  # for which Ctrl-C is the usual end
        interrupts.watch()
    # Our matrices are small and our own threads fill the cores, so that OpenBLAS's would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # JAX would reserve most of a GPU's memory, and leave too little for the second process.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    # Imports make millions of objects that live for good. Searching them for garbage would take a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # A second process shares the tasks and a report's figures. It loads matplotlib while this one loads JAX.
    if "out" in flags and cores() > 1:
        from cuewise.comparisons.parallel.second_core import second_core

        modules = "cuewise.comparisons.plots.formats", "cuewise.comparisons.plots.stage_marks"
        until_done.enter_context(second_core(*modules, before_tasks=_prepare_the_second_process))
    if flags.command in SHARING or _names_a_random_learner(flags):
        _keep_jax_to_one_thread()


def _prepare_the_second_process() -> None:
    from cuewise.cache import use_compilation_cache

    _print_warnings()
    _keep_jax_to_one_thread()
    use_compilation_cache()


def _keep_jax_to_one_thread() -> None:
    """JAX's threads would hand over each of a particle learner's small steps, and on a busy machine wait each time."""
    cores()  # which are counted once, so our own threads will still use them all
    if os.environ.setdefault("PJRT_NPROC", "1") == "1":
        import_module("jax").config.update("jax_cpu_enable_async_dispatch", False)


def _print_warnings() -> None:
    warnings.simplefilter("default", CuewiseWarning)
    warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)


def _names_a_random_learner(flags: argparse.Namespace) -> bool:
    for flag in ("learner", "against"):
        named = getattr(flags, flag, None) or []
        for name in [named] if isinstance(named, str) else named:
            with suppress(InputError):  # which the command itself will report
                if import_module("cuewise.inference.registry").find_learner(name).random:
                    return True
    return False


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a console without Greek should not stop the run
    try:
        with naming_flags(), warnings.catch_warnings(), ExitStack() as until_done:
            _print_warnings()
            words = sys.argv[1:] if arguments is None else arguments
            flags = parse(words)
            if arguments is None:
                _own_the_process(flags, until_done)
            with recording(Record(flags.command, words=without_places(words))):
                return flags.run(flags)
    except BrokenPipeError:  # the reader, such as `head`, has what it wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        if arguments is None:
            interrupts.leave()
        print(interrupts.MESSAGE, file=sys.stderr)
        return interrupts.STATUS
