"""What a released version stored must open in every later one. Never regenerate the files in `saved/`."""

from pathlib import Path

import pandas as pd
import pytest

import cuewise

SAVED = sorted(Path(__file__).with_name("saved").iterdir())


@pytest.mark.parametrize("folder", SAVED, ids=lambda folder: folder.name)
def test_a_saved_result_opens_whole(folder, tmp_path):
    result = cuewise.load(folder)
    assert (result.posterior is not None) == (folder / "posterior.nc").exists()
    if source := result.summary["inputs"].get("design_source"):
        assert cuewise.parse_design(source).cues == ("A", "B")
    again, tables = result.save(tmp_path / "again"), list(folder.glob("*.csv"))
    assert tables and str(result)
    for table in tables:
        old = pd.read_csv(table)
        pd.testing.assert_frame_equal(pd.read_csv(again / table.name)[old.columns], old)


def test_saved_draws_keep_their_dimensions():
    assert cuewise.load(SAVED[0]).posterior["posterior"]["weight"].dims[:3] == ("chain", "draw", "trial")
