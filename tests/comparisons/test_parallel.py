"""Splitting work: order, resuming, and what makes a finished task stale. The cluster is in test_fit_cluster.py."""

import errno
import importlib
import os
import re
import shutil
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import cuewise
from cuewise import InputError, generative
from cuewise.comparisons.parallel import parcels
from cuewise.comparisons.parallel.parcels import packed
from cuewise.comparisons.parallel.resume_key import fingerprint, our_source
from cuewise.comparisons.parallel.tasks import run_tasks
from cuewise.generative.errors import argument, naming_flags
from cuewise.inference.registry import LEARNERS


def logged(task):
    folder, number = task
    if (folder / f"stop-{number}").exists():
        raise KeyboardInterrupt
    with (folder / "log").open("a") as log:
        log.write(str(number))
    return number**2


def test_an_interrupted_study_does_only_what_is_left(tmp_path):
    tasks = [(tmp_path, number) for number in range(5)]
    (tmp_path / "stop-3").touch()
    with pytest.raises(KeyboardInterrupt):
        run_tasks(logged, tasks, resume=tmp_path / "kept")
    (tmp_path / "stop-3").unlink()
    assert run_tasks(logged, tasks, resume=tmp_path / "kept") == [0, 1, 4, 9, 16]
    assert (tmp_path / "log").read_text() == "01234"


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:2], lambda data: data[::-1], lambda data: data[:-2] + b"\x08."],
    ids=["cut short", "garbled", "another number"],
)
def test_a_damaged_task_is_done_again(damage, tmp_path):
    run_tasks(logged, [(tmp_path, 3)], resume=tmp_path / "kept")
    (file,) = (tmp_path / "kept").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert run_tasks(logged, [(tmp_path, 3)], resume=tmp_path / "kept") == [9]
    assert (tmp_path / "log").read_text() == "33"


def test_work_goes_on_when_its_tasks_cannot_be_kept(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.warns(cuewise.CuewiseWarning, match="an interruption would lose them"):
        assert run_tasks(abs, [-1, -2], resume=tmp_path) == [1, 2]


def test_tasks_that_differ_have_different_fingerprints_and_equal_ones_the_same():
    tasks = [*LEARNERS.values(), np.zeros(4), np.zeros((2, 2)), 1, 1.0, "1", [[1], 2], [[1, 2]]]
    assert len(set(map(fingerprint, tasks)) - {None}) == len(tasks)
    shared = [1.5]
    assert fingerprint([shared, shared]) == fingerprint([[1.5], [1.5]])


OWN_FILES = {
    "own_helpers": "OFFSET = 0.25\ndef shift(x): return x + OFFSET",
    "own_late": "LATE = 8.5",
    "own_constants": "CEILING = 7.5",
    "own_data": "18.5 19.5",
    "own_settings": "from own_constants import CEILING\nDECAY = 0.75",
    "own_learner": """
from abc import ABC
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import NamedTuple
import jax, jax.numpy as jnp, numpy as np
import own_settings
from own_helpers import shift
from cuewise.inference.registry import LEARNERS

WEIGHTS = np.array([1.5, 2.5])
KINDS = {"left", "right", "up", "down"}

class State(NamedTuple):
    weights: jax.Array
    def doubled(self): return State(2.0 * self.weights)

class Side(Enum):
    LEFT = 10.5

class Base(ABC):
    RULE = "delta"
    STEPS = (11.5, np.array([12.5]), Side.LEFT)
    def __call__(self): return 13.5
    @property
    def half(self): return 14.5
    @cached_property
    def third(self): return 15.5
    @staticmethod
    def quarter(): return 16.5
    @classmethod
    def fifth(cls): return 17.5

@dataclass(frozen=True)
class Gain(Base):
    size: float
    FLOOR = 0.125

GAIN = Gain(3.5)

@jax.jit
def squash(x): return jnp.tanh(x)

lift = jax.vmap(lambda x: x + 6.5, in_axes=-1)
READ = np.loadtxt(__file__.replace("own_learner", "own_data"))

def countdown(n): return n and countdown(n - 1)

def make(scale):
    def step(parameters, state: State, trial, power=4.5) -> State:
        import own_late
        inner = lambda x: squash(shift(lift(x))) * WEIGHTS * own_settings.DECAY * max(GAIN.size, GAIN.FLOOR)
        return State(inner(state) ** power * scale + countdown(len(KINDS))).doubled()
    return step

learner = replace(LEARNERS["rescorla-wagner"], step=make(5.5))
""",
}


@pytest.fixture
def own_learner(tmp_path, monkeypatch):
    """Writes a learner of several files, with one piece of text replaced, and imports it afresh."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in OWN_FILES:
            sys.modules.pop(name, None)

    def load(old="", new=""):
        forget()
        for name, text in OWN_FILES.items():
            (tmp_path / f"{name}.py").write_text(re.sub(rf"(?<!\d){re.escape(old)}", new, text))
            os.utime(tmp_path / f"{name}.py", (0, 0))  # as if it was saved before Python began
        importlib.invalidate_caches()
        return importlib.import_module("own_learner").learner

    yield load
    forget()


@pytest.mark.parametrize(
    "edit",
    [
        *((number, "9.0") for number in ("0.25", "0.75", "1.5", "5.5", "7.5", "8.5", "13.5", "18.5")),
        ("in_axes=-1", "in_axes=0"),
        ("x + OFFSET", "x - OFFSET"),
    ],
    ids=lambda edit: edit[0],
)
def test_an_edit_to_anything_that_a_learner_uses_changes_its_fingerprint(own_learner, edit):
    before = fingerprint(own_learner())
    assert before is not None and fingerprint(own_learner()) == before
    assert fingerprint(own_learner(*edit)) != before


def test_code_that_runs_on_after_an_edit_is_not_taken_for_the_edited_code(own_learner, tmp_path):
    running = own_learner()
    file = tmp_path / "own_helpers.py"
    file.write_text(file.read_text().replace("x + OFFSET", "x - OFFSET"))
    meanwhile = fingerprint(running)
    assert meanwhile == fingerprint(running) != fingerprint(own_learner("x + OFFSET", "x - OFFSET"))


def test_what_has_no_source_is_never_resumed(tmp_path):
    notebook = {"__name__": "__main__"}
    exec(compile("def double(x): return 2 * x", "<cell>", "exec"), notebook)
    with pytest.warns(cuewise.CuewiseWarning, match="define it in a file"):
        assert run_tasks(notebook["double"], [1], resume=tmp_path) == [2]
    assert not list(tmp_path.iterdir()) and fingerprint(threading.Lock()) is None


@pytest.mark.slow
def test_fingerprints_are_the_same_in_another_process_wherever_its_libraries_lie(own_learner, tmp_path):
    own = own_learner()
    (tmp_path / "libraries").symlink_to(Path(np.__file__).parents[1])
    code = (
        "from cuewise.comparisons.parallel.resume_key import fingerprint;"
        "from cuewise.inference.registry import LEARNERS;"
        "from own_learner import learner; print(fingerprint(LEARNERS), fingerprint(learner))"
    )
    moved = os.environ | {"PYTHONPATH": str(tmp_path / "libraries")}
    other = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=moved, capture_output=True, text=True, check=True
    )
    assert other.stdout.split() == [fingerprint(LEARNERS), fingerprint(own)]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "cuewise.comparisons.parallel.dask_cluster", raising=False)
    monkeypatch.delattr("cuewise.comparisons.parallel.dask_cluster", raising=False)
    with pytest.raises(InputError, match=r"\.\[cluster\]"):
        run_tasks(abs, [1], scheduler="tcp://127.0.0.1:1")


def test_a_worker_is_sent_the_code_of_a_learner_from_the_users_own_file(own_learner, tmp_path):
    job = packed(partial(lambda learner: learner.step.__defaults__, own_learner()), {})
    del sys.modules["own_learner"]
    (tmp_path / "own_learner.py").unlink()
    assert job() == (4.5,)


def test_a_worker_without_an_edit_to_the_source_is_refused(tmp_path, monkeypatch):
    job = packed(partial(abs, -1), {})
    edited = shutil.copytree(generative.__path__[0], tmp_path / "generative") / "models/volatile.py"
    monkeypatch.setattr(generative, "__path__", [str(tmp_path / "generative")])
    monkeypatch.setattr(parcels, "our_source", our_source.__wrapped__)
    assert job() == 1  # wherever it is installed
    edited.write_text(edited.read_text("utf-8").replace("0.5)", "0.6)"), "utf-8")
    with pytest.raises(InputError, match="restart the workers"):
        job()


@pytest.mark.parametrize(("names_flags", "expected"), [(False, "draws"), (True, "--draws")])
def test_a_worker_names_options_as_the_sender_does(names_flags, expected):
    with naming_flags(names_flags):
        job = packed(partial(argument, "draws"), {})
    assert job() == expected
