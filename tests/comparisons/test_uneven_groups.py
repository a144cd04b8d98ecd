"""Groups of unequal length: only the arrays are padded, once, and the padding counts against a limit."""

import tracemalloc

import pandas as pd
import pytest

import cuewise


def design(repeats):
    groups = {f"g{number}": repeat for number, repeat in enumerate(repeats)}
    lines = [f"groups = {list(groups)}", "[[stage]]", f"trials = {[f'c{cue} -> o{cue % 2}' for cue in range(16)]}"]
    return cuewise.parse_design("\n".join([*lines, *(f"repeat.{name} = {each}" for name, each in groups.items())]))


def test_tables_take_memory_only_for_the_trials_that_exist():
    uneven = design([1] * 15 + [40] + [1] * 16)
    result = cuewise.simulate(uneven, "rescorla-wagner", order="listed")
    tracemalloc.start()
    beliefs = result.beliefs
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < result.data["weight"].nbytes  # a padded table takes several times the padded array
    assert len(beliefs) == (31 + 40) * 16 * 32 and list(beliefs["group"].unique()) == list(uneven.stages)

    alone = cuewise.simulate(design([1]), "rescorla-wagner", order="listed").beliefs.drop(columns="group")
    pd.testing.assert_frame_equal(beliefs.query("group == 'g31'").drop(columns="group").reset_index(drop=True), alone)


def test_padding_counts_against_the_limit():
    with pytest.raises(cuewise.InputError, match="pads every group to the 64,000 trials of 'g0'"):
        cuewise.simulate(design([4000] + [1] * 63), "rescorla-wagner")
