"""Writing a result's folder so that nothing is lost.

A result appears whole or not at all. It replaces only an unedited result of the same command, which it did not read.

The folder itself is never replaced, so it keeps its permissions, and may be a mount point. New files are written in a
hidden folder inside it, and then change places with the old ones:

    .cuewise-1a2b/lock     held while the run lives, which tells a run that was killed from one that is slow
    .cuewise-1a2b/new/     being written
    .cuewise-1a2b/old/     the earlier result, moved out of the way
    .cuewise-1a2b/ready/   what `new` is called once that is done; its files then move in

`summary.json` is the first to leave and the last to arrive, so a folder in between never opens as a result.
"""

import hashlib
import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from cuewise.generative.errors import InputError

# What file browsers, editors and file systems leave, by the start of its name. It is neither counted nor touched.
CLUTTER = (".", "~$", "Thumbs.db", "desktop.ini", "lost+found")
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


def check_folder(folder: str | os.PathLike, command: str, inputs: Any = ()) -> Path:
    """Refuse a place where `command` cannot write its result, or where that would destroy anything else.

    Any text within `inputs` that names a file is taken for one that the command reads.
    """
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
    if loss := next(_losses(path, command, inputs), None):
        raise InputError(f"{folder} holds {loss}, so it will not be replaced; name a new or empty folder")
    for file in _files(path):
        try:
            file.rename(file)  # it changes nothing, but Windows refuses it while another program holds the file
        except PermissionError:
            raise InputError(f"cannot replace {file}; if it is open in Excel or another program, close it") from None
    return path


@contextmanager
def replacing(folder: str | os.PathLike, summary: dict[str, Any]) -> Iterator[Path]:
    """An empty folder to fill. If the block finishes, its files and the summary replace those in `folder`."""
    path = check_folder(folder, summary["command"])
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

        _write_summary(scratch / "new", summary)
        check_folder(folder, summary["command"])
        if len(list(path.glob(f"{SCRATCH}*"))) > 1:
            raise InputError(f"another run is saving its result in {folder}; give each run a folder of its own")
        _move(_files(path)[::-1], scratch / "old")
        (scratch / "new").rename(scratch / "ready")
        _move(_files(scratch / "ready"), path)


def _losses(folder: Path, command: str, inputs: Any) -> Iterator[str]:
    """What would be lost with the folder's files."""
    summary, files = _summary(folder), _files(folder)
    read = {os.path.realpath(os.path.expanduser(text)) for text in _texts(inputs)}  # noqa: PTH111, a text may be anything
    yield from (f"{file.name!r}, an input of this command" for file in files if os.path.realpath(file) in read)
    for file in files:
        if file.name not in summary.get("files", ()) or file.is_dir():
            yield f"{file.name!r}, which is not part of a cuewise result"
    if summary and summary["command"] != command:
        yield f"a result of {summary['command']}, not of {command}"
    yield from (f"{file.name!r}, which has been edited" for file in files if _is_edited(file, summary))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str) and "\0" not in value:
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(each)


def _write_summary(folder: Path, summary: dict[str, Any]) -> None:
    files = _files(folder)
    summary = summary | {"files": sorted([SUMMARY, *(file.name for file in files)])}
    summary["checksums"] = {file.name: _checksum(file, summary) for file in (*files, folder / SUMMARY)}
    (folder / SUMMARY).write_text(json.dumps(summary, indent=2, ensure_ascii=False, allow_nan=False) + "\n", "utf-8")


def _checksum(file: Path, summary: dict[str, Any]) -> str:
    """The file's SHA-256. The summary cannot hold its own, so it is taken without the checksums."""
    if file.name == SUMMARY:
        return hashlib.sha256(json.dumps(summary | {"checksums": None}).encode()).hexdigest()
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _is_edited(file: Path, summary: dict[str, Any]) -> bool:
    if "checksums" not in summary:  # in format 1, where only the times can tell; a copy spreads them by moments
        return file.stat().st_mtime > file.with_name(SUMMARY).stat().st_mtime + 2
    return _checksum(file, summary) != summary["checksums"].get(file.name)


def _new_scratch(folder: Path) -> Path:
    """Not by `mkdtemp`, whose files only their owner could read on Windows."""
    return folder / f"{SCRATCH}{secrets.token_hex(4)}"


def _files(folder: Path) -> list[Path]:
    """What is in the folder, with the summary last."""
    found = [each for each in folder.glob("*") if not each.name.startswith(CLUTTER)]
    return sorted(found, key=lambda file: (file.name == SUMMARY, file.name))


def _move(files: list[Path], folder: Path) -> None:
    for file in files:
        file.rename(folder / file.name)


def _undo(scratch: Path) -> None:
    """Put the earlier result back, unless the new one has wholly arrived. This too may be interrupted and repeated."""
    folder = scratch.parent
    if (scratch / "ready" / SUMMARY).exists():
        arrived = _summary(scratch / "ready").get("files", ())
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


def _summary(folder: Path) -> dict[str, Any]:
    """The summary of the result in the folder; empty if it holds none."""
    try:
        summary = json.loads((folder / SUMMARY).read_text("utf-8"))
        return summary if "cuewise" in summary["versions"] and {"command", "files"} <= summary.keys() else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}
