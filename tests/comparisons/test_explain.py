"""`explain` finds what is known, and claims no cause that its rungs do not isolate."""

import numpy as np
import pytest

import cuewise
from cuewise.comparisons.ladder.reading import Step, in_words

pytestmark = [pytest.mark.optimised(False), pytest.mark.filterwarnings("ignore::cuewise.CuewiseWarning")]

GAUSSIAN = ["posterior", "gaussian", "factorised", "forgetful", "forgetful-factorised"]
# Each outcome has its own cue and the shared one as often as the other has, in an order that favours neither.
NO_EFFECT = cuewise.parse_design("""
[[stage]]
repeat = 11
trials = ["I.PE -> E", "I.PL -> L"]
[[stage]]
shuffle = false
trials = ["I.PE -> ?", "I.PL -> ?", "I -> ?", "PE.PL -> ?"]
effects.highlighting = ["I: E > L", "PE.PL: L > E"]
""")


@pytest.mark.slow
def test_highlighting_needs_both_forgetting_and_factorising(tmp_path):
    result = cuewise.explain("highlighting", learner="bayesian-regression")
    assert result.presences.loc[GAUSSIAN, "highlighting"].tolist() == [*["absent"] * 4, "present"]
    assert (
        "“highlighting” is not in conjugate-regression, and appears when the learner both forgets and factorises, "
        "though neither alone gives it." in " ".join(str(result).split())
    )
    assert list(result.ladder) == ["effect", "claim", "rung", "learner", "size", "se", "presence"]
    distance = result.rungs.set_index("rung")["distance"]
    assert distance[GAUSSIAN[:4]].max() < 1e-6 and distance["forgetful-factorised"] > 0.01
    assert str(cuewise.load(result.save(tmp_path / "ladder"))) == str(result)


@pytest.mark.slow
def test_backward_blocking_is_lost_by_the_same_two():
    result = cuewise.explain("backward-blocking", "conjugate-regression", runs=40)
    assert result.presences.loc[GAUSSIAN].iloc[:, 0].tolist() == [*["present"] * 4, "absent"]


@pytest.mark.slow
def test_a_design_with_no_effect_gives_none_on_any_rung():
    result = cuewise.explain(NO_EFFECT, "conjugate-regression")
    assert not result.ladder["presence"].isin(["present", "opposite"]).any()
    assert (result.presences.drop("few-particles") == "absent").all(axis=None)


@pytest.mark.slow
@pytest.mark.optimised(True)
def test_learned_predictiveness_survives_factorising_and_is_lost_by_forgetting():
    result = cuewise.explain("learned-predictiveness", runs=20)
    assert result.presences.loc[GAUSSIAN].iloc[:, 0].tolist() == [*["present"] * 3, *["absent"] * 2]
    assert "is lost when the learner forgets" in " ".join(str(result).split())
    forgetful = result.ladder.query("rung == 'forgetful'")["size"]
    np.testing.assert_allclose(forgetful, 0, atol=1e-6)  # integration error invents nothing


@pytest.mark.slow
def test_one_run_of_a_random_rung_names_no_cause():
    result = cuewise.explain("backward-blocking", "conjugate-regression", order="listed", runs=1)
    assert (result.presences.loc["few-particles"] == "undecided").all() and "10 particles" not in str(result)


def answer(**verdicts):
    words = {"f": "forgets", "s": "splits", "g": "is Gaussian"}
    steps = [Step(name, tuple(words[each] for each in name), verdict) for name, verdict in verdicts.items()]
    return " ".join(in_words("X", "M", "absent", steps))


@pytest.mark.slow
def test_a_model_that_only_particles_can_take_has_a_ladder():
    result = cuewise.explain("backward-blocking", "noisy-or", runs=2)
    assert result.presences.dropna().index.tolist() == ["posterior", "few-particles"]


def test_a_cause_is_named_only_where_the_rung_below_agrees_with_the_posterior():
    same, new = "in-neither", "only-in-approximation"
    assert "appears when the learner forgets." in answer(g=same, gf=new, gs=same, gfs=new)
    assert "is Gaussian and forgets; no rung tells those apart" in answer(g="cannot-run", gf=new)
    unsure = answer(g=same, gf=same, gs="undecided", gfs=new)
    assert "a learner that is Gaussian and forgets also splits" in unsure and "neither alone" not in unsure
    assert "no rung that applies gives it" in answer(g=same, gf="cannot-run")
    assert "no rung that is decided gives it" in answer(g=same, gf="undecided")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"learner": "exit"}, "approximates no generative model"),
        ({"model": "clustering", "learner": "kalman"}, "kalman approximates drifting-regression"),
        ({"model": "kalman"}, "unknown model"),
    ],
)
def test_bad_requests(arguments, message):
    with pytest.raises(cuewise.InputError, match=message):
        cuewise.explain("highlighting", **arguments)
