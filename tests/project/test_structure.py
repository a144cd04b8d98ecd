import ast
import doctest
import importlib
import tomllib
from pathlib import Path

import pytest

import cuewise

ROOT = Path(__file__).parents[2]
LAYERS = ["generative", "inference", "comparisons", "interface"]
FILES = sorted(file.relative_to(ROOT) for layer in LAYERS for file in (ROOT / layer).rglob("*.py"))


def module_name(file):
    return ".".join(["cuewise", *file.with_suffix("").parts]).replace(".interface", "").removesuffix(".__init__")


def imported_layers(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                parts = [*(getattr(node, "module", None) or "").split("."), *alias.name.split("."), ""]
                parts = parts[parts[0] == "" :]
                if parts[0] == "cuewise":
                    yield LAYERS.index(parts[1] if parts[1] in LAYERS else "interface")


def test_imports_point_only_up_the_list():
    assert list(imported_layers("import cuewise, numpy\nfrom cuewise.inference import model")) == [3, 1]
    wrong = [
        str(file)
        for file in FILES
        if max(imported_layers((ROOT / file).read_text("utf-8")), default=0) > LAYERS.index(file.parts[0])
    ]
    assert not wrong


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(listed) == {module_name(file) for file in FILES if file.name == "__init__.py"}


def test_every_public_name_loads_and_is_documented():
    assert [name for name in cuewise.__all__ if not getattr(cuewise, name).__doc__] == []


def test_type_checkers_see_the_same_public_names():
    source = ast.parse((ROOT / "interface" / "__init__.py").read_text("utf-8"))
    imports = [node for node in ast.walk(source) if isinstance(node, ast.ImportFrom)]
    seen = {alias.asname: node.module for node in imports for alias in node.names if alias.asname}
    assert seen == {name: getattr(cuewise, name).__module__ for name in cuewise.__all__}


@pytest.mark.parametrize("name", [module_name(file) for file in FILES if ">>>" in (ROOT / file).read_text("utf-8")])
def test_examples_in_docstrings(name):
    failed, tried = doctest.testmod(importlib.import_module(name))
    assert tried and not failed
