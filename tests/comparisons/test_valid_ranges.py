"""Any valid parameters give a right result, an untrusted one, or a refusal that names the parameter."""

import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import cuewise
from cuewise.inference.model import Draws
from cuewise.inference.registry import LEARNERS

DESIGN = cuewise.load_design(Path(__file__).parents[1] / "inputs" / "three-cues.toml")
EXACT = ("bayesian-regression", "kalman", "globally-bayesian")  # each is its own reference
SETS = 4


def compare(learner, parameters, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cuewise.CuewiseWarning)
        return cuewise.compare(DESIGN, learner, parameters=parameters, order="listed", **options)


def somewhere_valid(parameter, rng):
    """A closed end of the valid range, or a value of any magnitude inside it."""
    opening, low, high, closing = parameter._interval
    ends = [low] * (opening == "[") + [high] * (closing == "]")
    magnitudes = 10 ** np.r_[rng.uniform(-30, 30, 20), rng.uniform(-8, 8, 20)] * rng.choice([-1, 1], 40)
    inside = magnitudes[(magnitudes > low) & (magnitudes < high)]
    return float(rng.choice(ends if ends and (rng.random() < 0.4 or not len(inside)) else inside))


def assert_is_the_quadrature(result, parameters, **options):
    exact = compare("bayesian-derived-attention", parameters, sampler="exact", draws=100, **options).choices
    assert (abs(result.choices["batch"] - exact["batch"]) <= 4 * result.choices["mcse"] + 1e-4).all(), parameters


def assert_is_sound(name, parameters):
    """Returns whether there was a trusted result to check."""
    try:
        result = compare(name, parameters, at=[1, 2], max_draws=1000, target_mcse=0.02)
    except cuewise.InputError as refusal:
        assert any(each in str(refusal) for each in parameters), (parameters, refusal)
        return False
    assert str(result) and result._repr_html_()
    assert result.choices["streaming"].between(0, 1).all(), parameters
    if not result.trusted:
        assert set(result.verdicts.values()) == {"undecided"} and "there is no verdict" in str(result)
        return False
    assert result.choices["batch"].between(0, 1).all(), parameters
    if name in EXACT and parameters.get("response_scale", 1) < 1e3:  # a steeper rule magnifies rounding without limit
        assert (abs(result.choices["streaming"] - result.choices["batch"]) <= 4 * result.choices["mcse"] + 1e-4).all()
    if name == "bayesian-derived-attention":
        with suppress(cuewise.InputError):  # the widest priors need a larger grid than quadrature takes
            assert_is_the_quadrature(result, parameters, at=[1, 2])
    return True


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, each in LEARNERS.items() if each.model])
def test_valid_parameters_never_crash_or_mislead(name):
    rng = np.random.default_rng(0)
    varied = [each for each in LEARNERS[name].declared.values() if not each.static]
    trusted = []
    for _ in range(SETS):
        chosen = rng.choice(len(varied), min(len(varied), rng.integers(1, 3)), replace=False)
        parameters = {varied[index].name: somewhere_valid(varied[index], rng) for index in chosen}
        trusted.append(assert_is_sound(name, parameters))
    assert any(trusted)  # or a sampler that never trusted itself would pass


@pytest.mark.slow
@pytest.mark.parametrize("parameters", [{"precision_shape": 0.1}, {"precision_rate": 1e-20}])
def test_a_prior_that_spans_many_magnitudes_is_sampled_rightly(parameters):
    result = compare("derived-attention-particles", parameters, at=[1, 2, 3, 4])
    assert result.trusted
    assert_is_the_quadrature(result, parameters, at=[1, 2, 3, 4])
    assert result.max_gap < 4 * 0.025  # about the error of a filter with 10 particles: docs/findings/accuracy.md


def test_a_reference_that_is_not_finite_is_untrusted_and_saved(tmp_path):
    kalman = LEARNERS["kalman"]
    (exact,) = kalman.model.samplers

    def broken(*arguments):
        for posterior in exact.sample(*arguments):
            yield {name: Draws(each.values * np.nan) for name, each in posterior.items()}

    result = compare(replace(kalman, model=replace(kalman.model, samplers=(exact._replace(sample=broken),))), {}, at=[])
    assert not result.trusted and "there is no verdict" in str(result)
    assert str(cuewise.load(result.save(tmp_path / "out"))) == str(result)


def test_a_learner_that_blows_up_is_told_of_its_own_parameters():
    with pytest.raises(cuewise.InputError, match=r"less extreme than rate = 1e\+200;"):
        cuewise.simulate(DESIGN, "rescorla-wagner", parameters={"rate": 1e200})
