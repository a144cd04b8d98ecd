"""Parameter recovery and model confusion."""

import numpy as np
import pandas as pd
import pytest
from simulated_people import RULE, quietly, said

import cuewise
from cuewise.cli import main

LONG = cuewise.parse_design(
    '[[stage]]\nname = "training"\nrepeat = 60\n'
    'trials = ["A -> 0.8 I | 0.2 II", "B -> 0.2 I | 0.8 II", "A.C -> 0.7 I | 0.3 II", "B.C -> 0.5 I | 0.5 II"]'
)
VARY = {"rate": (0.05, 0.45), "response_scale": (1.5, 6)}


@pytest.mark.slow
def test_known_parameters_are_found_and_covered():
    found = quietly(cuewise.recover, LONG, RULE, people=384, vary=VARY, starts=3).recovery
    assert (found["correlation"] > 0.8).all()
    assert (abs(found["coverage"] - 0.95) < 3 * np.sqrt(0.95 * 0.05 / 384)).all()


@pytest.mark.slow
def test_each_learner_wins_its_own_people_unless_they_guess():
    sharp = quietly(cuewise.recover, LONG, [RULE, "le-pelley"], people=30, vary=VARY, starts=2).confusion
    assert (np.diag(sharp) > 0.8).all()
    np.testing.assert_allclose(sharp.sum(axis=1), 1)
    blunt = quietly(cuewise.recover, LONG, RULE, people=30, vary={"response_scale": (0.1, 0.11)}, starts=2)
    assert blunt.confusion["guessing"].item() > 0.8


@pytest.mark.slow
def test_a_trade_off_is_not_passed_off_as_recovered():
    result = quietly(cuewise.recover, "value", "bayesian-regression", people=4, starts=1)
    assert result.recovery["trades_off"].tolist() == [True, True, False] and "trade off" in said(result)


def test_the_command_runs_groups_and_one_outcome(tmp_path, capsys):
    flags = [
        "--learner",
        RULE,
        "--people",
        "6",
        "--vary",
        "rate=.1:.2",
        "--starts",
        "2",
        "--out",
        str(tmp_path / "out"),
    ]
    assert main(["recover", "unovershadowing", *flags]) == 0
    assert "guessing" in capsys.readouterr().out
    assert cuewise.load(tmp_path / "out").estimates.query("parameter == 'rate'")["true"].between(0.1, 0.2).sum() == 6
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out" / "confusion.csv").groupby("criterion")["share"].sum(), 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": {"rate": (0.1, 2)}}, "leaves its search range"),
        ({"vary": {"speed": (0.1, 1)}}, "unknown fitted parameter"),
        ({"method": "pooled"}, "unknown method"),
        ({"people": 1}, "out of range"),
        ({"people": 100_000}, "the limit is"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(cuewise.InputError, match=message):
        cuewise.recover("value", RULE, **options)
