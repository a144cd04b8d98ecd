"""Saving a command's result, so that finished work outlives a full disk, a locked file or a fault in the report."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_data_path

from cuewise.comparisons.reports.output_folder import new_folder
from cuewise.generative.errors import InputError

if TYPE_CHECKING:
    from cuewise.comparisons.reports.result import Result


def print_and_save(result: "Result", folder: str | Path) -> None:
    """Print the answer at once, and then save. A reader such as `head` may leave early, which must not stop that."""
    try:
        print(result, flush=True)
    finally:
        saved = _save(result, folder)
    print(f"\nResults are in {saved}; open {saved / 'report.html'}")


def _save(result: "Result", folder: str | Path) -> Path:
    try:
        return result.save(folder)
    except (InputError, OSError) as error:
        kept = _rescue(result, with_report=True)
        raise InputError(f"the result could not be saved in {folder}: {error}. {kept}") from None
    except Exception:  # a fault of ours, whose traceback is wanted
        print(f"error: the report could not be made. {_rescue(result, with_report=False)}", file=sys.stderr)
        raise


def _rescue(result: "Result", with_report: bool) -> str:
    """Save the result wherever there is room, and say where."""
    for place in (_own_folder, _temporary_folder):
        with suppress(InputError, OSError):
            folder = new_folder(result.command, place())
            result._write(folder, with_report)
            return f"The result is kept in {folder}, which cuewise.load opens"
    return "Nor could it be kept in your data folder or the temporary one"


def _own_folder() -> Path:
    return user_data_path("cuewise") / "rescued"


def _temporary_folder() -> Path:
    return Path(tempfile.mkdtemp(prefix="cuewise-"))
