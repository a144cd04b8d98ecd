"""Every ArviZ function that the manual says applies is run, on draws that have been saved and opened again."""

import re
import warnings
from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
from simulated_people import RULE, crowd, fit

import cuewise

pytestmark = pytest.mark.slow

MANUAL = (Path(__file__).parents[2] / "docs" / "reference" / "results.md").read_text("utf-8")
ROWS = {"any": "Any posterior", "nuts": "NUTS", "fit": "A hierarchical fit"}
TAKE_NO_VARIABLES = {"bfmi", "plot_energy", "loo", "plot_ppc_dist", "plot_ppc_pava"}


def run_what_applies(tree, variables, *rows):
    names = [name for row in rows for name in re.findall(r"`(\w+)`", re.search(rf"\| {ROWS[row]}.*?\|(.*)", MANUAL)[1])]
    assert len(names) > 5
    for name in set(names) - {"compare"}:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # ArviZ's opinions of these short runs
            options = {} if name in TAKE_NO_VARIABLES else {"var_names": variables}
            assert getattr(az, name)(tree, **options) is not None
        plt.close("all")


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    people = crowd([(0.1, 4), (0.2, 2), (0.3, 3), (0.05, 5)])
    result = fit(people, [RULE, "le-pelley"], method="hierarchical", parameters={"response_scale": 3}, draws=250)
    return cuewise.load(result.save(tmp_path_factory.mktemp("fit")))


def test_on_a_fit(fitted):
    tree = fitted.posterior[RULE].copy(deep=True)
    tree["sample_stats"]["diverging"][0, 3] = True
    run_what_applies(tree, ["typical_rate", "spread_rate"], "any", "nuts", "fit")
    assert (az.bfmi(tree)["energy"] > 0.3).all()


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_arviz_compares_the_learners_as_we_do(fitted):
    theirs = az.compare(dict(fitted.posterior.children), round_to="none")["elpd"]
    ours = fitted.comparison.set_index("learner")["elpd_loo"]
    np.testing.assert_allclose(theirs, ours[theirs.index], atol=0.02)


def test_predicted_responses_have_the_probabilities_of_the_likelihood(fitted):
    tree = fitted.posterior[RULE]
    hits = (tree["posterior_predictive"]["response"] == tree["observed_data"]["response"]).sum(("chain", "draw"))
    chance = np.exp(tree["log_likelihood"]["response"])
    error = np.sqrt((chance * (1 - chance)).sum(("chain", "draw")))
    assert (abs(hits - chance.sum(("chain", "draw"))) < 4.5 * error).all()


def test_tail_ess_is_arvizs(fitted):
    least = min(each.min() for each in az.ess(fitted.posterior[RULE], method="tail", prob=(0.05, 0.95)).values())
    assert fitted.summary["results"]["sampling"][RULE]["min_tail_ess"] == pytest.approx(float(least))


@pytest.mark.filterwarnings("ignore::cuewise.CuewiseWarning")
def test_on_one_trial_of_a_comparison(tmp_path):
    design = cuewise.parse_design('[[stage]]\ntrials = ["2 A.B+"]')
    result = cuewise.compare(design, "bayesian-regression", sampler="nuts", draws=250, at=2)
    draws = result.posterior_at(2)
    draws.to_netcdf(tmp_path / "draws.nc", engine="h5netcdf")
    tree = az.from_netcdf(tmp_path / "draws.nc").load()
    tree.close()
    assert result.posterior["sample_stats"]["diverging"].dtype == bool
    assert tree["posterior"]["weight"].sizes == {"chain": 4, "draw": 250, "cue": 2, "outcome": 1}
    tree["sample_stats"]["diverging"][0, 3] = True
    run_what_applies(tree, ["weight"], "any", "nuts")


def test_a_trial_of_one_group():
    groups = 'groups = ["long", "short"]\n[[stage]]\ntrials.long = ["2 A.B+"]\ntrials.short = ["A+"]'
    result = cuewise.compare(cuewise.parse_design(groups), "kalman")
    assert result.posterior_at(2, "long")["posterior"]["weight"].dims == ("chain", "draw", "cue", "outcome")
    for place, message in [((2,), "one of long, short"), ((2, "short"), "not compared"), ((9, "long"), "not compared")]:
        with pytest.raises(cuewise.InputError, match=message):
            result.posterior_at(*place)


def test_one_trial_has_no_padding():
    result = cuewise.compare("overshadowing", at=[1], keep_draws="all", target_mcse=0.002)
    draws = result.choices.set_index("trial")["draws"]
    assert draws.nunique() > 1
    for trial, count in draws.items():
        weight = result.posterior_at(trial)["posterior"]["weight"]
        assert weight.sizes["draw"] == count and weight.notnull().all()
