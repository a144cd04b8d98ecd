"""Messages name arguments to Python callers, and flags on the command line."""

import ast
import re
from pathlib import Path

import pytest

import cuewise
from cuewise import cli
from cuewise.generative.errors import argument, naming_flags

ROOT = next(folder for folder in Path(__file__).parents if (folder / "pyproject.toml").exists())
LIBRARY = ["generative", "inference", "comparisons", "interface/explorer"]
WRITE_FLAGS = ["errors.py", "settings.py", "adequacy_claims.py"]  # `argument` itself, and whole commands to rerun


@pytest.mark.parametrize(
    ("given", "in_python", "as_flag"),
    [
        (["max_draws"], "max_draws", "--max-draws"),
        (["sampler", "mcmc"], 'sampler="mcmc"', "--sampler mcmc"),
        (["draws", 500], "draws=500", "--draws 500"),
        (["parameters"], "parameters", "--set"),
        (["parameters", {"a": 1, "b": "x"}], "parameters={'a': 1, 'b': 'x'}", "--set a=1 --set b=x"),
        (["vary", {"a": (0, 1)}], "vary={'a': (0, 1)}", "--vary a=0:1"),
        (["browser", False], "browser=False", "--no-browser"),
        (["stage"], "Layout(stage=...)", "--stage"),
        (["letters", True], "Layout(letters=True)", "--letters"),
        (["sheet", "día 1"], 'Layout(sheet="día 1")', "--sheet 'día 1'"),
    ],
)
def test_an_option_is_named_as_its_caller_would_write_it(given, in_python, as_flag):
    with naming_flags():
        assert argument(*given) == as_flag
    assert argument(*given) == in_python


def texts(source):
    """Every string in the source, but for docstrings."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    strings = (node for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    return [node.value for node in strings if node not in docstrings]


def flags_in(source):
    return [text for text in texts(source) if re.search(r"(?<![\w-])--([a-z]|$)", text)]


def test_no_message_of_the_library_holds_a_literal_flag():
    assert flags_in('"""Like --set."""\nsay("use --max-draws", f"use --{role}", "a - b", "---")') == [
        "use --max-draws",
        "use --",
    ]
    files = [file for folder in LIBRARY for file in (ROOT / folder).rglob("*.py") if file.name not in WRITE_FLAGS]
    assert len(files) > 30
    assert [(file.name, text) for file in files for text in flags_in(file.read_text("utf-8"))] == []


def test_one_fault_is_told_to_each_caller_in_their_own_terms(tmp_path, capsys):
    (tmp_path / "two.csv").write_text("participant,cues,outcome\n1,A,I\n2,B,II\n")
    assert cli.main(["show", str(tmp_path / "two.csv")]) == 2
    assert capsys.readouterr().err.endswith("pick one with --select\n")
    with pytest.raises(cuewise.InputError, match=r"pick one with select$"):
        cuewise.load_design(tmp_path / "two.csv")
