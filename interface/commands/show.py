"""Print a design as a table, or what is read from a file of people's responses."""

import sys
from argparse import ArgumentParser, Namespace

import cuewise
from cuewise.commands.table_flags import add_people_flags, add_table_flags, read_people, table_options
from cuewise.generative.errors import InputError, warn_about


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DESIGN|DATA", help="a built-in name, a TOML design, a table or a folder")
    add_table_flags(parser)
    add_people_flags(parser)


def run(flags: Namespace) -> int:
    from cuewise.generative.readers.load_design import is_table  # `--help` should not wait for NumPy
    from cuewise.generative.readers.table_file import MissingColumnError

    if flags.select is not None or not is_table(flags.data):
        return _show_design(flags)
    try:
        return _show_people(flags)
    except InputError as error:
        if flags.response or flags.correct or flags.rating or flags.missing or flags.design:
            raise
        if isinstance(error, MissingColumnError) and error.column == "response":
            return _show_design(flags)
        try:
            status = _show_design(flags)  # the trials can be run, even if the responses cannot be fitted
        except InputError:
            raise error from None
        warn_about("the responses cannot be read", [str(error)])
        return status


def _show_design(flags: Namespace) -> int:
    design = cuewise.load_design(flags.data, **table_options(flags))
    for note in design.notes:
        print(f"note: {note}", file=sys.stderr)
    print(cuewise.show(design))
    return 0


def _show_people(flags: Namespace) -> int:
    from cuewise.generative.people import stray_responses

    people = read_people(flags.data, flags)
    warn_about(flags.data, stray_responses(people))
    print(cuewise.show(people))
    return 0
