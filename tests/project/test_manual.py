"""The manual's examples run. The lessons and the model pages are notebooks, which Sphinx executes."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cuewise
from cuewise import cli, extending
from cuewise.comparisons.workbench.fitting.candidates import candidates

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", page.read_text("utf-8"))


def pages_with(language):
    return pytest.mark.parametrize("page", [each for each in PAGES if blocks(each, language)], ids=lambda p: p.name)


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """An empty folder, but for the files that the examples suppose the reader to have."""
    shutil.copytree(ROOT / "docs" / "examples", tmp_path, dirs_exist_ok=True)
    shutil.copytree(ROOT / "docs" / "examples" / "raw", tmp_path, dirs_exist_ok=True)
    columns = ["id", "session", "c1", "c2", "c3", "weather"]
    rows = [["s01", 1, 1, 0, 0, "sun"], ["s01", 2, 1, 1, 0, "sun"], ["s01", 2, 0, 1, 1, "rain"]]
    pd.DataFrame(rows, columns=columns).to_excel(tmp_path / "data.xlsx", index=False)
    trials = [("training", "A.X", "I"), ("training", "B.X", "II")] * 4 + [("test", "A.B", "?")]
    people = pd.DataFrame([(person, *trial) for person in "abcd" for trial in trials])
    people.columns = ["participant", "stage", "cues", "outcome"]
    people["response"] = np.random.default_rng(0).choice(["I", "II"], len(people))
    people.to_csv(tmp_path / "data.csv", index=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::cuewise.CuewiseWarning")  # advice on results, which such small data will draw
@pages_with("python")
def test_python_examples_run_in_order(page, readers_folder):
    names = {"__name__": "example"}
    for number, code in enumerate(blocks(page, "python"), 1):
        exec(compile(code, f"{page.name}, example {number}", "exec"), names)


@pages_with("toml")
def test_example_designs_are_read(page):
    for text in blocks(page, "toml"):
        assert cuewise.parse_design(text).cues


def commands(page):
    """Each cuewise command in a shell block, with the page's variables filled in, or in backticks with a flag."""
    shell = "".join(text for language in ("console", "sh", "bash") for text in blocks(page, language))
    for name, value in re.findall(r'(?m)^([A-Z]+)="([^"]*)"', shell):
        shell = shell.replace(f"${name}", " ".join(value.split()))
    found = re.findall(r"(?m)(?:^|[ /])cuewise ([a-z].*)", shell.replace("\\\n", " "))
    return [
        shlex.split(each) for each in found + re.findall(r"`cuewise ([a-z]+ [^`]*--[^`]*)`", page.read_text("utf-8"))
    ]


def test_shell_examples_name_only_what_exists(readers_folder):
    every = [(page.name, words) for page in PAGES for words in commands(page)]
    assert {words[0] for _, words in every} >= set(cli.COMMANDS) - {"list"}
    for page, words in every:
        if {"L", "LEARNER", "DESIGN", "my_file.py:name"} & set(words):  # a pattern to fill in
            continue
        flags = vars(cli.parse(words))
        if (design := flags.get("design")) and "." not in design:
            cuewise.load_design(design)
        names = {*(flags.get("vary") or ()), *(flags.get("search") or ())}
        chosen = candidates(flags.get("learner") or "bayesian-derived-attention", flags.get("parameters"))
        assert names <= {name for each in chosen for name in each.names}, page


def test_every_part_for_extending_is_in_the_manual():
    text = "".join((ROOT / "docs" / name).read_text("utf-8") for name in ("api.md", "extending.md"))
    assert [name for name in extending.__all__ if f"`{name}`" not in text and f"extending.{name}\n" not in text] == []


def test_every_model_and_learner_is_on_a_model_page():
    text = "".join(page.read_text("utf-8") for page in (ROOT / "docs" / "models").glob("*.md"))
    found = cuewise.catalogue()
    assert [name for name in found.models["model"] if f'graph("{name}")' not in text] == []
    assert [name for name in found.learners["learner"] if f"`{name}`" not in text] == []


def test_every_public_name_is_in_the_reference():
    listed = re.findall(r"(?m)^\.\. auto\w+:: cuewise\.(\w+)(?:\(\))?$", (ROOT / "docs" / "api.md").read_text("utf-8"))
    assert sorted(listed) == cuewise.__all__


def test_the_citation_names_this_version():
    assert f"\nversion: {cuewise.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
