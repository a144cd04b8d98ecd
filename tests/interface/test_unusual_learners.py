"""Learners unlike any built-in one get the right numbers, or a plain refusal."""

import re
from dataclasses import replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import cuewise
from cuewise import InputError
from cuewise.extending import (
    BAYESIAN_DERIVED_ATTENTION,
    CUE,
    OUTCOME,
    WEIGHT,
    Axis,
    Kernel,
    Parameter,
    Quantity,
    Sampler,
    Statistics,
    as_draws,
)
from cuewise.inference.registry import find_learner

pytestmark = pytest.mark.optimised(False)

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "my_learner.py"
DESIGN = cuewise.parse_design(
    '[[stage]]\nrepeat = 3\ntrials = ["A -> I", "B -> II"]\n[[stage]]\ntrials = ["A -> ?"]\neffects = ["A: I > II"]'
)
TRIALS = DESIGN.schedules("listed")[0].trials
ROWS = pd.DataFrame({"cues": [*"ABABAB"], "outcome": ["I", "II"] * 3, "response": ["I", "I", "II", "II", "I", "II"]})
FIXED = {"prior_mean": 0.1, "noise_variance": 1, "response_scale": 5}


def sweep(problem, state, key):
    """Exact for the example's model on DESIGN. It trusts the guide: outcomes are 0 where there is no feedback."""
    trials = problem.trials
    variance = 1 / (4 + trials.cues.T @ trials.feedback)
    mean = variance * (4 * problem.parameters["prior_mean"] + trials.cues.T @ trials.outcomes)
    weight = mean + jnp.sqrt(variance) * jax.random.normal(key, mean.shape)
    records = {"weight": weight, "weight.mean": mean, "weight.variance": variance}
    return state, records | {"prediction": trials.cues[problem.index] @ weight}


def sampled(change=lambda records: records):
    kernel = Kernel(lambda problem, key: (), lambda *given: ((), change(sweep(*given)[1])))
    base = find_learner(str(EXAMPLE))
    return replace(base, model=replace(base.model, samplers=(Sampler("gibbs", "Gibbs sampling", kernel.sample),)))


def without(*names):
    return lambda records: {name: each for name, each in records.items() if name not in names}


BASE = sampled()


def believing(more, **fields):
    def step(parameters, state, trial):
        following, beliefs = BASE.step(parameters, state, trial)
        return following, beliefs | more(parameters, trial, beliefs)

    return replace(BASE, step=step, **fields)


def shrunk_by(name, **fields):
    own = Parameter(name, 0.3, "how much predictions shrink", "[0, 1]", (0.01, 0.9))

    def shrink(values, trial, beliefs):
        return {"prediction": (1 - values[name]) * beliefs["prediction"]}

    return believing(shrink, parameters=(*BASE.parameters, own), **fields)


def compare(learner, **options):
    return cuewise.compare(DESIGN, learner, order="listed", draws=1000, **options)


def test_a_reference_never_sees_later_outcomes():
    earlier = TRIALS.before(2)
    assert (earlier.outcomes[:2] == TRIALS.outcomes[:2]).all() and not earlier.outcomes[2:].any()
    assert TRIALS._replace(outcomes=None).before(2).outcomes is None
    found = compare(BASE, sampler="gibbs").data  # the learner is exact here, as no two cues meet
    assert (abs(found["streaming"] - found["batch"]) < 5 * found["mcse"]).all()


@pytest.mark.parametrize("missing", [(), ("weight.mean",), ("weight.variance",), ("weight.mean", "weight.variance")])
@pytest.mark.filterwarnings("ignore:the record .weight.variance. is not used")
def test_the_posterior_sd_is_right_whichever_moments_a_sampler_records(missing):
    sd = compare(sampled(without(*missing)), at=[1]).data["weight"].sel(trial=1, statistic="batch_sd")
    np.testing.assert_allclose(sd, 0.5, atol=5 * 0.5 / np.sqrt(2 * 4000))


@pytest.mark.parametrize("run", [compare, lambda learner: cuewise.calibrate(DESIGN, learner)])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (without("prediction"), "the sampler records no 'prediction', only weight"),
        (lambda records: records | {"weight": records["weight"][0]}, r"record 'weight' has shape \(2,\)"),
    ],
)
def test_a_sampler_s_records_are_checked(run, change, message):
    with pytest.raises(InputError, match=message):
        run(sampled(change))


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (lambda records: records | {"prediction.mean": records["weight.mean"][0]}, "passed"),
        (lambda records: records | {"prediction": records["weight"][1]}, "FAILED .* for prediction"),
        (lambda records: records | {"prediction.mean": -records["weight.mean"][0]}, "FAILED .* the mean for pred"),
    ],
    ids=["right", "another cue's prediction", "a wrong mean"],
)
@pytest.mark.slow
def test_calibration_tests_what_verdicts_rest_on(change, verdict):
    assert re.search(verdict, repr(cuewise.calibrate(DESIGN, sampled(change))))


@pytest.mark.parametrize("value", [0, 0.3])
@pytest.mark.parametrize("name", ["lapse", "runs"])
def test_fitting_leaves_a_learner_s_own_parameter_to_the_learner(name, value):
    learner, values = shrunk_by(name), FIXED | {name: value}
    chances = cuewise.simulate(ROWS, learner, parameters=values).choices
    chosen = chances[chances["outcome"] == ROWS["response"].repeat(2).to_numpy()]
    fitted = cuewise.fit(ROWS, learner, parameters=values, lapse=name == "lapse").fits
    assert fitted["log_likelihood"].item() == pytest.approx(np.log(chosen["probability"]).sum())


@pytest.mark.parametrize(
    ("name", "run"),
    [
        ("score", lambda learner: cuewise.adequacy(DESIGN, learner)),
        ("trusted", lambda learner: cuewise.sweep(DESIGN, learner, vary={"trusted": (0, 1)})),
        ("guessing", lambda learner: cuewise.fit(ROWS, learner)),
    ],
)
def test_a_parameter_cannot_take_a_result_s_column(name, run):
    assert cuewise.simulate(DESIGN, shrunk_by(name)).summary["inputs"]["parameters"][name] == 0.3
    with pytest.raises(InputError, match=f"rename the parameter '{name}'"):
        run(shrunk_by(name))


def test_every_column_of_a_result_is_kept_from_the_learner():
    own = {each.name for each in BASE.parameters}
    for run, tables in (
        (lambda learner, name: cuewise.adequacy(DESIGN, learner, samples=16, orders=1), ["extremes", "scores"]),
        (lambda learner, name: cuewise.sweep(DESIGN, learner, vary={name: (0.1, 1)}, points=2, draws=500), ["effects"]),
        (lambda learner, name: cuewise.fit(ROWS, learner, parameters=FIXED), ["fits"]),
    ):
        result = run(BASE, "prior_mean")
        for name in {column for table in tables for column in getattr(result, table)} - own:
            with pytest.raises(InputError, match="rename"):
                run(shrunk_by(name), name)
    for run in (lambda learner: cuewise.simulate(DESIGN, learner), compare):
        for name in set(run(BASE).data.variables) - {"weight"}:
            with pytest.raises(InputError, match="rename"):
                run(replace(BASE, quantities=(Quantity(name, (), ""),)))


def unit(*labels):
    return (Axis("unit", lambda schedule: labels),)


@pytest.mark.parametrize(
    ("quantities", "message"),
    [
        ([WEIGHT._replace(axes=(OUTCOME, CUE))], "the same axes, in the same order"),
        ([Quantity("a", unit(1, 2), ""), Quantity("b", unit(1, 2, 3), "")], "other labels on its axis 'unit'"),
        ([Quantity("a", (Axis("cue", lambda schedule: "XY"),), "")], "other labels on its axis 'cue'"),
        ([Quantity("covariance", (CUE, CUE), "")], "one axis twice"),
        ([Quantity("a", (Axis("trial", lambda schedule: [1]),), "")], "rename the axis 'trial'"),
        ([Quantity("a", (Axis("unit", [1, 2]),), "")], "labels are a function of the schedule"),
        ([Quantity("a", CUE, "")], r"axes must be a tuple .* write \(one,\)"),
    ],
)
def test_quantities_that_would_be_mislabelled_are_refused(quantities, message):
    with pytest.raises(InputError, match=message):
        compare(replace(BASE, quantities=quantities))


def test_a_quantity_of_any_view_or_title_gets_a_figure_of_its_own(tmp_path):
    own = Quantity("choices", (), "Doubt", view="heatmap")
    learner = believing(lambda *_: {"choices": 1.0}, quantities=(own,))
    assert {"choices.svg", "choices-2.svg"} < {each.name for each in compare(learner).save(tmp_path / "a").iterdir()}


@pytest.mark.parametrize(
    "flag", [lambda trial: trial.cues * np.array([0, 1]) > 0, lambda trial: 2 * trial.cues[1].astype(int)]
)
def test_a_caution_may_be_an_array_or_a_number_or_be_left_out(flag):
    learner = believing(lambda _, trial, __: {"b": flag(trial)}, cautions={"b": "B came", "never": "unseen"})
    for run, said in (
        (lambda: cuewise.simulate(DESIGN, learner, order="listed"), "from trial 2: B came"),
        (lambda: cuewise.sweep(DESIGN, learner, vary={"response_scale": (1, 2)}, points=2, draws=500), "2 of 2 cells"),
        (lambda: cuewise.fit(ROWS, learner, parameters=FIXED), "B came"),
    ):
        with pytest.warns(cuewise.CuewiseWarning, match=said):
            assert len(run().summary["warnings"]) == 1


def test_a_learner_without_parameters_can_be_searched():
    bare = replace(BASE, parameters=(), init=lambda _, *rest: BASE.init(FIXED, *rest))
    bare = replace(bare, step=lambda _, *rest: BASE.step(FIXED, *rest))
    assert cuewise.adequacy(DESIGN, bare, orders=2).verdicts == {"A: I > II": "always"}


@pytest.mark.filterwarnings("ignore:.*do not identify")
def test_a_parameter_of_the_model_alone_can_be_mapped():
    cells = cuewise.sweep(DESIGN, "le-pelley", vary={"noise_variance": (0.5, 2)}, points=2).cells
    assert cells["max_gap"][1] == cuewise.compare(DESIGN, "le-pelley", parameters={"noise_variance": 2}).max_gap


def test_an_error_in_init_is_plain_in_a_fit_too():
    with pytest.raises(InputError, match=r"init: .*line \d+: KeyError: 'absent'"):
        cuewise.fit(ROWS, replace(BASE, init=lambda parameters, *_: parameters["absent"]))


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        (Parameter("k", 15.0, "", valid="10, 200"), "write valid as text"),
        (Parameter("k", 1.0, "", valid=(0, 2)), "write valid as text"),
        (Parameter("k", 0.0, ""), "must admit its default"),
        (Parameter("k", "a", ""), "must admit its default"),
    ],
)
def test_a_faulty_declaration_is_named_as_the_cause(declared, message):
    with pytest.raises(InputError, match=message):
        replace(BASE, parameters=(declared,)).values()


def test_choices_need_not_be_text():
    assert Parameter("k", 1, "", choices=(1, 2)).read("2") == 2
    with pytest.raises(InputError, match="Valid: 1, 2"):
        Parameter("k", 1, "", choices=(1, 2)).read("3")


@pytest.mark.parametrize(
    ("added", "message"),
    [
        (Parameter("k", 0.5, "", search=(-3, 1)), "the search range of k goes beyond its valid values"),
        (BASE.parameters[0], "the parameter 'prior_mean' appears twice"),
    ],
)
def test_the_check_reads_the_declarations(added, message):
    assert message in cuewise.check(replace(BASE, parameters=(*BASE.parameters, added))).problems[0]


@pytest.mark.slow
def test_the_check_notes_defaults_that_would_surprise():
    base = find_learner(str(EXAMPLE))
    found = cuewise.check(replace(base, parameters=(replace(base.parameters[0], default=0.2), base.parameters[1])))
    assert found.passed and "sharpness of 1" in found.notes[0] and "the learner's default, 0.2" in found.notes[1]


def test_a_built_in_learner_that_a_file_imports_is_not_one_of_its_own(tmp_path):
    (tmp_path / "a.py").write_text(f"{EXAMPLE.read_text()}\nfrom cuewise.extending import BAYESIAN_DERIVED_ATTENTION")
    assert find_learner(str(tmp_path / "a.py")).name == "hopeful"


def test_a_variance_without_its_mean_is_not_dropped_in_silence():
    with pytest.warns(cuewise.CuewiseWarning, match="is not used without"):
        as_draws({"x": np.ones((4, 5)), "x.variance": np.ones((4, 5))})


@pytest.mark.parametrize("search", [None, (0.1, 0.5)])
def test_a_lapse_that_the_learner_only_declares_is_applied_by_fitting(search):
    declaring = replace(BASE, parameters=(*BASE.parameters, Parameter("lapse", 0.3, "", search=search)))
    own, added = (cuewise.fit(ROWS, each, parameters=FIXED | {"lapse": 0.3}).fits for each in (declaring, BASE))
    assert own["log_likelihood"].item() == added["log_likelihood"].item()


@pytest.mark.parametrize(("default", "runs"), [(32, 32), (0.5, 8), (0, 8)])
def test_a_random_learner_s_own_runs_counts_only_if_it_is_a_count(default, runs):
    learner = replace(BASE, random=True, parameters=(*BASE.parameters, Parameter("runs", default, "", "[0, 99]")))
    with pytest.warns(cuewise.CuewiseWarning, match=f"averaged over {runs} runs"):
        cuewise.fit(ROWS, learner, parameters=FIXED)


def test_a_quantity_that_is_also_a_caution_keeps_its_values():
    fields = {"quantities": (Quantity("excess", (), ""),), "cautions": {"excess": "there is some"}}
    learner = believing(lambda _, trial, __: {"excess": 0.25 * trial.cues[1]}, **fields)
    with pytest.warns(cuewise.CuewiseWarning, match="from trial 2"):
        assert cuewise.simulate(DESIGN, learner, order="listed").beliefs["mean"][:2].tolist() == [0, 0.25]


def test_a_changed_copy_of_algorithm_5_is_itself_in_large_batches_too(monkeypatch):
    monkeypatch.setattr("cuewise.inference.runner.TUNED_STEPS", 1)
    original = BAYESIAN_DERIVED_ATTENTION

    def step(parameters, state, trial):
        following, beliefs = original.step(parameters, state, trial)
        return following, beliefs | {"prediction": 0 * beliefs["prediction"]}

    for change in ({"step": step}, {"response": "matching"}):
        one, many = (cuewise.simulate(DESIGN, replace(original, **change), runs=runs).choices for runs in (1, 2))
        np.testing.assert_allclose(many["probability"][: len(one)], one["probability"])
    assert replace(original, name="renamed").tuned(original.values(), TRIALS) is not None


@pytest.mark.slow
def test_the_check_holds_a_tuned_form_to_the_plain_one():
    other = believing(lambda _, __, beliefs: {"prediction": 2 * beliefs["prediction"]})
    assert "fast path" in cuewise.check(replace(BASE, tuned=lambda parameters, trials: other)).problems[0]


@pytest.mark.parametrize("leading", [(), (2,), (3, 3), (5, 2)])
def test_statistics_may_have_any_leading_axes(leading):
    rng, precision = np.random.default_rng(0), np.array([1.0, 2, 3])
    root, xy = rng.normal(size=(*leading, 3, 3)), rng.normal(size=(*leading, 3))
    with jax.enable_x64(True):
        mean, covariance = jax.device_get(Statistics(xy, root @ root.mT).posterior(precision))
    np.testing.assert_allclose(covariance, np.linalg.inv(root @ root.mT + np.diag(precision)))
    np.testing.assert_allclose(mean, (covariance @ xy[..., None])[..., 0])
