"""The command line's per-user cache, of compiled code and unfinished work. The library changes no setting of JAX."""

import os
import re
import shutil
import time
import warnings
from contextlib import suppress
from glob import escape
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from cuewise.comparisons.reports.output_folder import make_private

COMPILED_BYTES = 500_000_000
UNFINISHED_DAYS = 30
TROUBLE = "Error (reading|writing) persistent compilation cache entry for '(.*?)'"  # a warning of JAX's


def cache_folder(name: str) -> Path | None:
    """A folder in the user's cache; None if it cannot be written."""
    folder = user_cache_path("cuewise") / name
    try:
        make_private(folder)
    except OSError:
        return None
    return folder


def use_compilation_cache() -> None:
    """Turn on JAX's persistent cache, unless the user has set one up, or it cannot be written."""
    import jax  # `--help` should not wait for it

    if "JAX_COMPILATION_CACHE_DIR" not in os.environ and (folder := cache_folder("compiled")):
        trim(folder, COMPILED_BYTES)
        _remove_when_damaged(folder)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


def trim(folder: Path, limit: int) -> None:
    """Remove the files that were used longest ago, until the rest take at most `limit` bytes.

    JAX's own bound would lock and read the whole folder for every entry that it writes.
    """
    with suppress(OSError):  # another run is doing the same
        files = [(file, file.stat()) for file in folder.iterdir()]
        total = 0
        for file, stat in sorted(files, key=lambda each: -max(each[1].st_atime, each[1].st_mtime)):
            total += stat.st_size
            if total > limit:
                file.unlink()


def forget_abandoned(unfinished: Path) -> None:
    """Remove the finished tasks of runs that nobody has gone on with."""
    with suppress(OSError):
        for folder in unfinished.iterdir():
            if time.time() - folder.stat().st_mtime > UNFINISHED_DAYS * 24 * 3600:
                shutil.rmtree(folder)


def _remove_when_damaged(folder: Path) -> None:
    """JAX warns of an entry that it cannot read, and compiles again, but never writes over a file that is there.

    The warning names only the function, so all of that function's entries go.
    """
    show = warnings.showwarning

    def remove_or_show(message: Warning | str, *details: Any, **more: Any) -> None:
        if not (found := re.match(TROUBLE, str(message))):
            return show(message, *details, **more)
        for file in folder.glob(f"{escape(found[2])}-*"):
            with suppress(OSError):
                file.unlink()

    warnings.filterwarnings("always", TROUBLE)
    warnings.showwarning = remove_or_show
