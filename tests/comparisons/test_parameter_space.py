"""`map` and `adequacy`."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import cuewise
from cuewise.cli import main
from cuewise.comparisons import search
from cuewise.comparisons.parameter_space.adequacy import MOST_CORNERS
from cuewise.generative.parameters import Parameter
from cuewise.inference.registry import LEARNERS

DESIGN = cuewise.parse_design(
    '[[stage]]\nrepeat = 2\ntrials = ["A -> I", "B -> II"]\n'
    '[[stage]]\ntrials = ["A -> ?"]\neffects.liking = ["A: I > II"]'
)


def learner(lead):
    """A learner that predicts outcome I by `lead(a, b, noise)`, whatever happens."""

    def step(parameters, noise, trial):
        return noise, {"prediction": jnp.array([lead(parameters["a"], parameters["b"], noise), 0.0])}

    return replace(
        LEARNERS["rescorla-wagner"],
        parameters=tuple(Parameter(name, 0.5, name, "[0, 1]", (0, 1)) for name in "ab"),
        init=lambda parameters, sizes, key: jax.random.normal(key),
        step=step,
        quantities=(),
        cautions={},
    )


def test_a_reversal_in_two_percent_of_the_space_is_found():
    hidden = learner(lambda a, b, _: jnp.where((a - 0.3) ** 2 + (b - 0.7) ** 2 < 0.02 / np.pi, -0.5, 0.5))
    result = cuewise.adequacy(DESIGN, hidden)
    assert result.verdicts == {"liking": "sometimes"}
    assert result.effects["share_opposite"].item() == pytest.approx(0.02, abs=4 * np.sqrt(0.02 / 4096))
    least = result.extremes.set_index("extreme").loc["minimum"]
    assert np.hypot(least["a"] - 0.3, least["b"] - 0.7) < 0.08


@pytest.mark.parametrize(
    ("lead", "expected"),
    [
        (lambda a, b, _: a * b, "always"),  # vanishes at two edges
        (lambda a, b, _: a * b - 1e-12, "always"),
        (lambda a, b, _: -a * b, "never"),
        (lambda a, b, _: 1e-15 * jnp.sin(99 * a), "no-effect"),
        (lambda a, b, _: jnp.sin(1e13 * (a + 0.1)), "no-effect"),  # rounding error, amplified
        (lambda a, b, noise: a * noise, "no-effect"),  # the luck of ten orders
        (lambda a, b, _: jnp.hypot(a - 0.41, b - 0.62) - 0.002, "sometimes"),  # only refinement can find this
    ],
)
def test_what_decides_a_verdict(lead, expected):
    assert cuewise.adequacy(DESIGN, learner(lead), samples=256).verdicts == {"liking": expected}


def test_sets_that_blow_up_are_counted_and_left_out():
    with pytest.warns(cuewise.CuewiseWarning, match="not finite"):
        result = cuewise.adequacy(DESIGN, learner(lambda a, b, _: jnp.sqrt(a - 0.5)), samples=256)
    assert result.verdicts == {"liking": "always"}


def test_many_parameters_get_only_some_of_their_corners():
    rng = np.random.default_rng(0)
    assert len(search.corners(3, MOST_CORNERS, rng)) == 8
    many = search.corners(25, MOST_CORNERS, rng)
    assert many.shape == (MOST_CORNERS, 25) and set(many.flat) == {0, 1}


@pytest.mark.filterwarnings("ignore:.*unstable")
@pytest.mark.slow
@pytest.mark.optimised(False)
def test_an_extreme_can_be_rerun_with_simulate(tmp_path):
    result = cuewise.adequacy("value", parameters={"response_scale": 2}, vary={"noise_variance": (0.5, 2)})
    assert result.verdicts == {"value": "always"} and result.data.sizes["sample"] > 4096
    assert result.data["noise_variance"].min() == 0.5 and "response_scale" not in result.data
    best = result.extremes.iloc[1]
    parameters = best[["precision_shape", "precision_rate", "noise_variance"]].to_dict() | {"response_scale": 2}
    rerun = cuewise.simulate("value", parameters=parameters, runs=10)
    assert rerun.effects["size"].sum() == pytest.approx(best["score"])
    assert str(cuewise.load(result.save(tmp_path / "out"))) == str(result)


def test_a_design_without_effects_has_no_adequacy():
    with pytest.raises(cuewise.InputError, match="no effects"):
        cuewise.adequacy(cuewise.parse_design('[[stage]]\ntrials = ["A+"]'))


def test_a_cell_of_a_map_is_the_comparison_there(tmp_path):
    result = cuewise.sweep(DESIGN, vary={"precision_rate": (0.01, 1), "noise_variance": (0.5, 1.5)}, points=3)
    assert result.data["precision_rate"].values.tolist() == [0.01, 0.1, 1]
    assert result.data["noise_variance"].values.tolist() == [0.5, 1, 1.5]
    single = cuewise.compare(DESIGN, parameters={"precision_rate": 0.1, "noise_variance": 1.5})
    cell = result.cells.query("precision_rate == 0.1 and noise_variance == 1.5")
    assert cell["max_gap"].item() == pytest.approx(single.max_gap, abs=1e-9)
    assert cell["verdict:liking"].item() == single.verdicts["liking"]
    assert cuewise.load(result.save(tmp_path / "out")).effects.equals(result.effects)


def test_untrusted_cells_are_marked():
    with pytest.warns(
        cuewise.CuewiseWarning, match="in 2 of 2 cells, first at precision_rate = 0.1: the reference is untrusted"
    ):
        result = cuewise.sweep(DESIGN, vary={"precision_rate": (0.1, 1)}, points=2, draws=20)
    assert set(result.cells["verdict:liking"]) == {"undecided"}
    assert [patch.get_hatch() for patch in result.plot().axes[0].patches] == ["///"] * 2


def test_three_parameters_on_a_table_without_effects(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
    (tmp_path / "trials.csv").write_text("cues,outcome\nA,I\nB,II\nA,?\n")
    vary = ["--vary", "prior_variance=1:2", "--vary", "noise_variance=1:2", "drift_variance=0:1"]
    assert (
        main(["map", str(tmp_path / "trials.csv"), "--learner", "kalman", *vary, "--out", str(tmp_path / "out")]) == 0
    )
    cells = pd.read_csv(tmp_path / "out" / "map.csv")
    assert len(cells) == 27 and cells["max_gap"].max() < 1e-12


def test_the_caveats_of_compare_are_not_lost():
    design = cuewise.parse_design(
        '[[stage]]\nrepeat = 5\ntrials = ["ABC+", "D+"]\n[[stage]]\ntrials = ["A?", "D?"]\neffects = ["US: D > A"]'
    )
    with pytest.warns(cuewise.CuewiseWarning, match="overshoot"):
        extremes = cuewise.adequacy(design, "rescorla-wagner", samples=64).extremes
    assert extremes["cautions"][0] == "overshoot"
    with pytest.warns(cuewise.CuewiseWarning, match="do not identify"):
        assert (
            not cuewise.sweep(design, "rescorla-wagner", vary={"rate": (0.1, 0.2)}, points=2)
            .effects["identified"]
            .any()
        )
