"""Finished work is never lost: not to a full disk, a locked file, a killed run or a damaged cache."""

import errno
import os
import re
import shutil
import stat
import subprocess
import sys
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import cuewise
from cuewise import cache
from cuewise.cli import main
from cuewise.comparisons.reports import output_folder
from cuewise.comparisons.reports.output_folder import check_folder, new_folder, replacing
from cuewise.comparisons.reports.page import Page

COMMAND = ["simulate", "extinction", "--learner", "rescorla-wagner", "--out", "out"]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cuewise.Simulation, "_sections", lambda *_: None)  # figures take most of the time


def summary(text):
    return {"command": "simulate", "inputs": {}, "versions": {"cuewise": text}}


def write(folder, text, names):
    """A small stand-in for a result."""
    with replacing(folder, summary(text)) as new:
        for name in names:
            (new / name).write_text(text)


def contents(folder):
    return {each.name: each.is_dir() or each.read_bytes() for each in Path(folder).iterdir()}


def test_the_folder_itself_stays(tmp_path):
    """So it may be a mount point, whose parent is not ours, and it keeps its permissions."""
    (out := tmp_path / "out").mkdir(mode=0o700)
    before = out.stat()
    beside = tmp_path.stat().st_mtime_ns
    write(out, "old", ["a", "b"])
    write(out, "new", ["b", "c"])
    assert set(contents(out)) == {"b", "c", "summary.json"}
    assert (out.stat().st_ino, stat.S_IMODE(out.stat().st_mode)) == (before.st_ino, stat.S_IMODE(before.st_mode))
    assert tmp_path.stat().st_mtime_ns == beside


@pytest.mark.parametrize("killed", [False, True], ids=["an error", "a kill"])
def test_a_failure_at_any_step_leaves_the_earlier_result(killed, monkeypatch):
    write("out", "old", ["a", "b"])
    before, rename = contents("out"), Path.rename
    for failing in count():
        steps = count()

        def fragile(source, target, steps=steps, failing=failing):
            if source != target and next(steps) == failing:
                if killed:
                    shutil.copytree("out", "as-killed")
                raise PermissionError
            return rename(source, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "rename", fragile)
            try:
                write("out", "new", ["b", "c"])
                break
            except PermissionError:
                assert contents("out") == before
        if killed:
            assert contents(check_folder("as-killed", "simulate")) == before
            shutil.rmtree("as-killed")
    assert failing == 7  # three files leave, the new ones are called ready, and three arrive
    assert contents("out")["b"] == b"new"


def test_what_a_killed_run_left_is_cleared_but_a_living_run_is_left_alone():
    with pytest.raises(KeyboardInterrupt), replacing("results/living", summary("new")) as new:
        (new / "a").write_text("half")
        shutil.copytree("results/living", "results/killed")
        new_folder("compare")
        assert list(contents("results")) == ["living"] and (new / "a").exists()
        with pytest.raises(cuewise.InputError, match="another run is saving"):
            write("results/living", "second", ["a"])
        raise KeyboardInterrupt
    assert contents("results") == {}


def test_a_full_disk_or_an_open_file_is_refused_before_the_work(monkeypatch, capsys):
    def held_by_excel(*_):
        raise PermissionError

    write("out", "old", ["choices.csv"])
    monkeypatch.setattr(cuewise, "simulate", None)
    with monkeypatch.context() as patch:
        patch.setattr(output_folder.shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
        assert main(COMMAND) == 2 and "disk is full" in capsys.readouterr().err
    monkeypatch.setattr(Path, "rename", held_by_excel)
    assert main(COMMAND) == 2 and "choices.csv; if it is open in Excel" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("simulate out/design.toml", "'design.toml', an input of this command"),
        ("simulate ./out/../out/design.toml", "an input of this command"),
        ("discriminate --from-fit out", "a result of simulate, not of discriminate"),
        ("compare extinction", "a result of simulate, not of compare"),
    ],
)
def test_an_input_or_another_commands_result_is_never_replaced(command, cause, capsys):
    write("out", "[[stage]]\ntrials = ['A -> US']", ["design.toml"])
    before = contents("out")
    assert main([*command.split(), "--out", "out"]) == 2
    assert cause in capsys.readouterr().err and contents("out") == before


@pytest.mark.parametrize("name", ["a", "summary.json"])
def test_an_edited_file_is_never_replaced(name):
    write("out", "old", ["a"])
    file = Path("out", name)
    file.write_text(file.read_text().replace("old", "mine"))
    with pytest.raises(cuewise.InputError, match=f"'{name}', which has been edited"):
        write("out", "new", ["a"])


def test_an_edit_to_a_result_of_format_1_is_noticed_too():
    shutil.copytree(Path(__file__).parents[1] / "saved" / "format-1-simulate", "out", copy_function=shutil.copy)
    for file in Path("out").iterdir():
        os.utime(file, (0, 0))
    check_folder("out", "simulate")
    Path("out/data.nc").touch()
    with pytest.raises(cuewise.InputError, match="has been edited"):
        check_folder("out", "simulate")


def test_what_file_browsers_leave_is_ignored_and_left(monkeypatch):
    monkeypatch.setattr(Page, "write", lambda _, folder: (folder / "._data.nc").write_text("as a Mac does on a stick"))
    assert main(COMMAND) == 0
    for name in ("._data.nc", ".DS_Store", "~$choices.csv"):
        Path("out", name).write_text("clutter")
    assert main(COMMAND) == 0 and Path("out/.DS_Store").exists()
    assert len(cuewise.load("out").choices)


def kept(message):
    return Path(re.search(r"is kept in (.*), which", message)[1])


def test_a_disk_that_fills_still_gives_the_answer_and_the_result(tmp_path, monkeypatch, capsys):
    write_bytes = Path.write_bytes

    def fills(file, data):
        if file.is_relative_to(tmp_path / "out"):
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(file, data)

    monkeypatch.setattr(Path, "write_bytes", fills)
    assert main(COMMAND) == 2
    out, err = capsys.readouterr()
    assert "No space left" in err and not (tmp_path / "out").exists()
    assert str(cuewise.load(kept(err))) in out and (kept(err) / "report.html").exists()


def test_a_fault_in_the_report_does_not_lose_the_numbers(monkeypatch, capsys):
    monkeypatch.setattr(Page, "write", None)
    with pytest.raises(TypeError):
        main(COMMAND)
    out, err = capsys.readouterr()
    assert str(cuewise.load(kept(err))) in out


def test_names_survive_excel_and_the_home_folder_is_found(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    design = cuewise.parse_design('[[stage]]\ntrials = ["Ton -> Übelkeit"]')
    saved = cuewise.simulate(design, "rescorla-wagner").save("~/x")
    assert saved == tmp_path / "x"
    assert (saved / "choices.csv").read_bytes().startswith(b"\xef\xbb\xbfgroup,")
    assert (saved / "effects.csv").read_bytes().startswith(b"effect,")
    assert pd.read_csv(saved / "choices.csv").set_index("group")["outcome"].item() == "Übelkeit"


def test_the_caches_are_bounded(tmp_path):
    for day in range(4):
        (tmp_path / f"day{day}").write_bytes(bytes(10))
        os.utime(tmp_path / f"day{day}", (day * 86400, 0))
    cache.trim(tmp_path, 25)
    assert set(contents(tmp_path)) == {"day2", "day3"}

    for name in ("abandoned", "recent"):
        (tmp_path / "unfinished" / name).mkdir(parents=True)
    os.utime(tmp_path / "unfinished" / "abandoned", (0, 0))
    cache.forget_abandoned(tmp_path / "unfinished")
    assert set(contents(tmp_path / "unfinished")) == {"recent"}


@pytest.mark.slow
def test_a_damaged_entry_of_the_compilation_cache_is_written_again(tmp_path):
    code = (
        "import jax, cuewise.cache; cuewise.cache.use_compilation_cache()\n"
        "jax.config.update('jax_persistent_cache_min_compile_time_secs', 0); jax.jit(jax.numpy.sin)(1.0)"
    )
    environment = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    environment["XDG_CACHE_HOME"] = str(tmp_path)
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    (entry,) = tmp_path.rglob("*sin*-cache")
    entry.write_bytes(entry.read_bytes()[:20])
    again = subprocess.run([sys.executable, "-c", code], env=environment, check=True, capture_output=True)
    assert entry.stat().st_size > 20 and not again.stderr
