"""Ordinary slips in Python: what is plainly meant is accepted, and the rest is named."""

import numpy as np
import pandas as pd
import pytest

import cuewise

DESIGN = "overshadowing"
ROWS = pd.DataFrame({"cues": ["A", "B", "A"], "outcome": ["I", "II", "I"], "response": ["II", "II", "I"]})


@pytest.mark.parametrize(
    ("slip", "meant"),
    [
        ({"at": 5}, {"at": [5]}),
        ({"at": pd.Series([5])}, {"at": [5]}),
        ({"learner": ["kalman"]}, {}),
        ({"parameters": pd.Series({"drift_variance": 0.1})}, {"parameters": {"drift_variance": 0.1}}),
        ({"plot_cues": np.array(["A", "B"])}, {"plot_cues": ["A", "B"]}),
        ({"plot_cues": {"B", "A"}}, {"plot_cues": ["A", "B"]}),
    ],
    ids=["a number", "a series", "a list of one", "a series by name", "an array", "a set"],
)
def test_what_is_plainly_meant_is_accepted(slip, meant):
    first, second = (
        cuewise.compare(DESIGN, **{"learner": "kalman", "at": [], "runs": 20} | each) for each in (slip, meant)
    )
    assert first.summary == second.summary


def test_a_bare_name_is_one_name():
    design = cuewise.parse_design('[[stage]]\ntrials = ["tone -> US"]')
    result = cuewise.simulate(design, "kalman", plot_cues="tone")
    assert result.summary["inputs"]["plot_cues"] == ["tone"]
    assert result.plot("weight", cues="tone", outcomes="US").axes[0].get_title("left") == "outcome US"


def test_a_dict_is_a_layout():
    table = ROWS.rename(columns={"cues": "shown"})
    assert cuewise.load_design(table, layout={"cues": "shown"}).cues == ("A", "B")
    assert len(cuewise.load_people(table, layout={"cues": "shown"}).ids) == 1
    with pytest.raises(cuewise.InputError, match="did you mean 'cues'"):
        cuewise.load_design(table, layout={"cue": "shown"})


def test_fits_take_a_series_of_parameters():
    values = {"rate": 0.5, "response_scale": 2}
    first, second = (cuewise.fit(ROWS, {"rescorla-wagner"}, parameters=each) for each in (pd.Series(values), values))
    assert first.fits.equals(second.fits)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("learner", ["kalman", "rational"]),
        ("learner", None),
        ("parameters", [("drift_variance", 1)]),
        ("parameters", "drift_variance=1"),
        ("parameters", {1: 2}),
        ("at", "5"),
        ("at", {5: 1}),
        ("plot_cues", 3),
        ("sampler", ["exact"]),
        ("keep_draws", ["all"]),
        ("order", ["listed"]),
        ("runs", [1, 2]),
    ],
    ids=str,
)
def test_the_rest_is_named(name, value):
    with pytest.raises(cuewise.InputError, match=name):
        cuewise.compare(DESIGN, **{"learner": "kalman", name: value})


@pytest.mark.parametrize("command", [cuewise.sweep, cuewise.adequacy])
def test_ranges_must_be_named(command):
    with pytest.raises(cuewise.InputError, match="vary must be a dict"):
        command(DESIGN, "kalman", vary=["drift_variance"])
