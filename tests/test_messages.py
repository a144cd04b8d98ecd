"""Messages name arguments to Python callers, and flags on the command line."""

from dataclasses import fields

import pytest

import cuewise
from cuewise.generative.errors import LAYOUT_FIELDS, argument, naming_flags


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


def test_every_field_of_a_layout_is_known():
    assert tuple(field.name for field in fields(cuewise.Layout)) == LAYOUT_FIELDS
