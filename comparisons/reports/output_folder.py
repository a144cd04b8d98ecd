"""Writing a result's folder so that nothing is lost: a result appears whole or not at all, and replaces only a result.

The folder itself is never replaced, so it keeps its permissions, and may be a mount point. New files are written in a
hidden folder inside it, and then change places with the old ones:

    .cuewise-1a2b/lock     held while the run lives, which tells a run that was killed from one that is slow
    .cuewise-1a2b/new/     being written
    .cuewise-1a2b/old/     the earlier result, moved out of the way
    .cuewise-1a2b/ready/   what `new` is called once that is done; its files then move in

`summary.json` is the first to leave and the last to arrive, so a folder in between never opens as a result.
"""

import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from cuewise.generative.errors import InputError

CLUTTER = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}  # what file browsers and file systems leave
SCRATCH = ".cuewise-"
SUMMARY = "summary.json"
LEAST_ROOM = 100_000  # bytes; no result is smaller


def new_folder(command: str, parent: Path = Path("results")) -> Path:
    """A path under `parent` that is not taken. Nothing else would clear what killed runs left there, so this does."""
    for scratch in list(parent.glob(f"*/{SCRATCH}*")):
        with suppress(OSError):
            _clear_killed(scratch.parent)
            scratch.parent.rmdir()  # only if it is now empty
    stem = f"{command}-{datetime.now():%Y%m%d-%H%M%S}-{os.getpid()}"
    paths = (parent / (f"{stem}-{number}" if number else stem) for number in count())
    return next(path for path in paths if not path.exists())


def make_private(folder: Path) -> None:
    """Make a folder for this user's working files; an OSError unless files can then be written in it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


def check_folder(folder: str | os.PathLike) -> Path:
    """Refuse a place where a result cannot be written, or where writing one would destroy anything else."""
    if not isinstance(folder, str | os.PathLike):
        raise InputError(f"a result's folder must be a path, not {folder!r}")
    path = Path(folder).expanduser().resolve()
    if path.exists() and not path.is_dir():
        raise InputError(f"{folder} is a file; results need a folder")
    if Path.cwd().is_relative_to(path):
        raise InputError(f"{folder} is or holds the working folder, which cannot be replaced; name a new folder")
    holder = next(each for each in (path, *path.parents) if each.exists())
    try:
        _clear_killed(path)
        if shutil.disk_usage(holder).free < LEAST_ROOM:
            raise InputError(f"cannot write {folder}: its disk is full")
        (probe := _new_scratch(holder)).mkdir()
        shutil.rmtree(probe, ignore_errors=True)
    except OSError as error:
        raise InputError(
            f"cannot write {folder}: {holder} is not a folder that you can write in ({error.strerror})"
        ) from None
    ours = _listed(path)
    for file in _files(path):
        if file.name not in ours or file.is_dir():
            raise InputError(
                f"{folder} holds {file.name!r}, which is not part of a cuewise result, so it will not be "
                "replaced; name a new or empty folder"
            )
        try:
            file.rename(file)  # it changes nothing, but Windows refuses it while another program holds the file
        except PermissionError:
            raise InputError(f"cannot replace {file}; if it is open in Excel or another program, close it") from None
    return path


@contextmanager
def replacing(folder: str | os.PathLike) -> Iterator[Path]:
    """An empty folder to fill. Its files take the place of those in `folder` only if the block finishes."""
    path = check_folder(folder)
    scratch = _new_scratch(path)
    with ExitStack() as afterwards:  # whose steps are taken from the last to the first
        if not path.exists():
            afterwards.callback(_remove_if_empty, path)
        afterwards.callback(_clear, scratch)
        scratch.mkdir(parents=True)
        afterwards.enter_context(_locked(scratch))
        afterwards.callback(_undo, scratch)
        (scratch / "new").mkdir()
        (scratch / "old").mkdir()
        yield scratch / "new"

        check_folder(folder)
        if len(list(path.glob(f"{SCRATCH}*"))) > 1:
            raise InputError(f"another run is saving its result in {folder}; give each run a folder of its own")
        _move(_files(path)[::-1], scratch / "old")
        (scratch / "new").rename(scratch / "ready")
        _move(_files(scratch / "ready"), path)


def _new_scratch(folder: Path) -> Path:
    """Not by `mkdtemp`, whose files only their owner could read on Windows."""
    return folder / f"{SCRATCH}{secrets.token_hex(4)}"


def _files(folder: Path) -> list[Path]:
    """What is in the folder, with the summary last."""
    found = [each for each in folder.glob("*") if each.name not in CLUTTER and not each.name.startswith(SCRATCH)]
    return sorted(found, key=lambda file: (file.name == SUMMARY, file.name))


def _move(files: list[Path], folder: Path) -> None:
    for file in files:
        file.rename(folder / file.name)


def _undo(scratch: Path) -> None:
    """Put the earlier result back, unless the new one has wholly arrived. This too may be interrupted and repeated."""
    folder = scratch.parent
    if (scratch / "ready" / SUMMARY).exists():
        arrived = _listed(scratch / "ready")
        _move([file for file in _files(folder) if file.name in arrived], scratch / "ready")
        (scratch / "ready").rename(scratch / "new")
    if (scratch / "new").exists():
        _move(_files(scratch / "old"), folder)
    shutil.rmtree(scratch / "old", ignore_errors=True)


def _clear(scratch: Path) -> None:
    """Remove a run's hidden folder, unless it still holds files of the earlier result."""
    if not _files(scratch / "old"):
        shutil.rmtree(scratch, ignore_errors=True)


def _clear_killed(folder: Path) -> None:
    for scratch in list(folder.glob(f"{SCRATCH}*/")):
        with suppress(Timeout):
            with _locked(scratch):
                _undo(scratch)
            _clear(scratch)


@contextmanager
def _locked(scratch: Path) -> Iterator[None]:
    """Hold a run's lock, or raise Timeout if a living run holds it."""
    lock = FileLock(scratch / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise
    except (OSError, NotImplementedError):
        pass  # some network file systems have no locks, and results must still be saved there
    try:
        yield
    finally:
        lock.release()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _listed(path: Path) -> set[str]:
    try:
        summary = json.loads((path / SUMMARY).read_text("utf-8"))
        return set(summary["files"]) if "cuewise" in summary["versions"] else set()
    except (OSError, ValueError, KeyError, TypeError):
        return set()
