"""The recipe in the worked analysis gives the data that the page goes on to use.

Tests download nothing, so each package's file is rebuilt, in that package's format, from a copy of its data.
"""

import csv
import gzip
import re
import runpy
import shlex
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import cuewise
from cuewise import cli
from cuewise.commands.table_flags import table_options

ROOT = next(folder for folder in Path(__file__).parents if (folder / "pyproject.toml").exists())
DATA = ROOT.parent / "shared" / "data"
PAGE = (ROOT / "docs" / "findings" / "worked-analysis.md").read_text("utf-8")

pytestmark = pytest.mark.skipif(not DATA.exists(), reason="the human data are not distributed with cuewise")


def read_as_the_page_does(variable):
    words = shlex.split(re.search(rf'{variable}="([^"]*)"', PAGE)[1])
    flags = cli.parse(["fit", *words])
    layout = table_options(flags)["layout"]
    return cuewise.load_people(flags.data, layout=layout, missing=flags.missing or (), design=flags.design)


def test_the_inverse_base_rate_data_are_unpacked_from_the_wheel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = pd.read_csv(DATA / "inverse-base-rate.csv", dtype=str)
    published = expected.assign(ppt=expected["ppt"].str[::-1])  # other ids, and not in sorted order
    version = re.search(r"pip download --no-deps psp-torch==(\S+)", PAGE)[1]
    with zipfile.ZipFile(f"psp_torch-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("psp/data/dome2025ibre.csv.gz", gzip.compress(published.to_csv(index=False).encode()))

    runpy.run_path(str(ROOT / "docs" / "examples" / "unpack_data.py"))

    pd.testing.assert_frame_equal(pd.read_csv("inverse-base-rate.csv", dtype=str), expected)
    assert str(read_as_the_page_does("RATES")).splitlines()[0] in PAGE.splitlines()


def test_the_weather_data_are_read_as_r_writes_them(tmp_path, monkeypatch):
    monkeypatch.chdir(DATA)
    expected = read_as_the_page_does("WEATHER")
    published = pd.read_csv("weather-prediction.csv")
    published.insert(1, "group", "control")
    published.insert(2, "med", "NA")

    monkeypatch.chdir(tmp_path)
    published.to_csv("weather-prediction.csv", index=False, quoting=csv.QUOTE_NONNUMERIC)
    people = read_as_the_page_does("WEATHER")

    assert people.digest == expected.digest
    assert str(people).splitlines()[0] in PAGE.splitlines()
