"""Writing a result's folder so that nothing is lost: it appears whole or not at all, and replaces only a result."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path

from cuewise.generative.errors import InputError

CLUTTER = {".DS_Store", "Thumbs.db", "desktop.ini"}  # what file browsers leave behind


def new_folder(command: str) -> Path:
    """A path under `results/` that is not taken."""
    stem = f"{command}-{datetime.now():%Y%m%d-%H%M%S}-{os.getpid()}"
    paths = (Path("results", f"{stem}-{number}" if number else stem) for number in count())
    return next(path for path in paths if not path.exists())


def make_private(folder: Path) -> None:
    """Make a folder for this user's working files; an OSError unless files can then be written in it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


def check_folder(folder: str | os.PathLike) -> Path:
    """Refuse a place where a result cannot be written, or where writing one would destroy anything else."""
    path = Path(folder).expanduser().resolve()
    holder = next(parent for parent in path.parents or [path] if parent.exists())
    if path.exists() and not path.is_dir():
        raise InputError(f"{folder} is a file; results need a folder")
    if Path.cwd().is_relative_to(path):
        raise InputError(f"{folder} is or holds the working folder, which cannot be replaced; name a new folder")
    if not holder.is_dir() or not os.access(holder, os.W_OK):
        raise InputError(f"cannot write {folder}: {holder} is not a folder that you can write in")
    if path.exists():
        ours = _listed(path) | CLUTTER
        foreign = sorted(each.name for each in path.iterdir() if each.name not in ours or each.is_dir())
        if foreign:
            raise InputError(
                f"{folder} holds {foreign[0]!r}, which is not part of a cuewise result, so it will not be "
                "replaced; name a new or empty folder"
            )
    return path


@contextmanager
def replacing(folder: str | os.PathLike) -> Iterator[Path]:
    """An empty folder to fill, which takes the place of `folder` only if the block finishes."""
    path = check_folder(folder)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".cuewise-", dir=path.parent))
    new = scratch / "new"
    old = scratch / "old"
    try:
        new.mkdir()
        yield new
        if check_folder(folder).exists():
            path.rename(old)
        new.rename(path)
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        shutil.rmtree(scratch, ignore_errors=True)


def _listed(path: Path) -> set[str]:
    try:
        summary = json.loads((path / "summary.json").read_text("utf-8"))
        return set(summary["files"]) if "cuewise" in summary["versions"] else set()
    except (OSError, ValueError, KeyError, TypeError):
        return set()
