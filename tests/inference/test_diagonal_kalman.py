import pytest
from numpy.testing import assert_allclose
from sequences import listed, run, written

import cuewise


@pytest.mark.parametrize(
    ("name", "drift", "expected"),
    [
        ("kalman", 0, [0, 0, 0.076336, 0.076336, 0.476190]),
        ("diagonal-kalman", 0, [0.245370, -0.568600, 0.074798, 0.496956, 0.496956]),
        ("kalman", 0.01, [-0.006439, -0.006439, 0.061967, 0.116318, 0.483093]),
        ("diagonal-kalman", 0.01, [0.231768, -0.531123, 0.060603, 0.497812, 0.497812]),
    ],
)
def test_highlighting_and_blocking_are_as_a_second_program_computed(name, drift, expected):
    values = {"noise_variance": 1, "drift_variance": drift}
    early, late = run(name, listed("highlighting"), **values)["prediction"][-2:].T
    blocking = [["10 A+", "10 AB+"], ["10 AB+", "10 A+"], ["10 AB+", "10 A?"]]
    weights = [run(name, written([*stages, "B?"]), **values)["prediction"][-1, 0] for stages in blocking]
    assert_allclose([*(early - late), *weights], expected, rtol=0, atol=5e-7)


@pytest.mark.filterwarnings("ignore::cuewise.CuewiseWarning")
@pytest.mark.parametrize(
    ("design", "verdict"), [("highlighting", "only-in-approximation"), ("backward-blocking", "only-in-model")]
)
def test_it_gains_highlighting_and_loses_backward_blocking(design, verdict):
    assert cuewise.compare(design, "diagonal-kalman", order="listed", at=[]).verdicts == {design: verdict}
