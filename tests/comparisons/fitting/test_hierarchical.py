"""Hierarchical fits, against NUTS on the whole NumPyro model, against ArviZ's LOO, and against the truth."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from threading import Barrier, BrokenBarrierError

import arviz as az
import jax
import numpy as np
import numpyro
import pandas as pd
import pytest
from numpyro.handlers import reparam, trace
from numpyro.infer import MCMC, NUTS
from numpyro.infer.reparam import LocScaleReparam
from scipy.special import ndtr
from simulated_people import RULE, crowd, fit, log_likelihood, said

import cuewise
from cuewise.comparisons.workbench.fitting.candidates import candidates
from cuewise.comparisons.workbench.fitting.cohorts import Crowd
from cuewise.comparisons.workbench.fitting.hierarchical import integration, loo, sampling
from cuewise.comparisons.workbench.fitting.hierarchical.model import CENTRE, LOG_SD, hierarchical_model
from cuewise.comparisons.workbench.fitting.likelihood import Likelihood
from cuewise.inference.threads import one_at_a_time

(CANDIDATE,) = candidates(RULE)
ROWS = crowd([(0.1, 4), (0.2, 2), (0.3, 3), (0.05, 5), (0.2, 4), (0.1, 1)])
ROWS.loc[ROWS["participant"] == "005", "response"] = ""


@pytest.fixture(scope="module")
def fitted():
    return fit(ROWS, RULE, method="hierarchical")


def test_a_high_pareto_k_is_an_alarm_only_where_the_weights_are_uneven():
    tail = np.random.default_rng(0).pareto(1 / 0.9, 4000)
    logs = -np.log1p(np.c_[1e-6 * tail, tail])
    elpd, pareto_k = np.transpose([loo._leave_out_one(each, 1.0) for each in logs.T])
    assert (pareto_k > 0.7).all()
    assert loo.is_unreliable(logs, pareto_k).tolist() == [False, True]
    assert elpd[0] == pytest.approx(0, abs=1e-4)
    assert [loo.largest_k(100), loo.largest_k(4000)] == [0.5, 0.7]


def test_threads_take_turns_with_numpyro():
    """Each thread waits inside its handler for the other, which would then run its model under both."""
    meeting = Barrier(2)

    @one_at_a_time
    def sites(name):
        with trace() as seen:
            with suppress(BrokenBarrierError):
                meeting.wait(0.2)
            numpyro.deterministic(name, 0.0)
        return list(seen)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(sites, "ab")) == [["a"], ["b"]]


@pytest.mark.slow
def test_it_converges_and_reopens_as_an_arviz_tree(fitted, tmp_path):
    assert fitted.summary["converged"] and "converged" not in said(fitted)
    tree = cuewise.load(fitted.save(tmp_path / "out")).posterior
    assert tree["posterior"]["rate"].sizes == {"chain": 4, "draw": 1000, "participant": 6}
    assert tree["posterior"]["participant"].values[0] == "000"
    worst = max(float(each.max()) for each in az.rhat(tree).data_vars.values())
    assert worst == pytest.approx(fitted.summary["results"]["sampling"][RULE]["max_rhat"], abs=1e-6)


@pytest.mark.slow
def test_loo_has_a_point_for_each_answered_trial_and_agrees_with_arviz(fitted):
    points, theirs = fitted.tables()["loo"], fitted.posterior["log_likelihood"]["response"]
    assert len(points) == theirs.sizes["answer"] == (ROWS["response"] != "").sum()
    draw = fitted.posterior["posterior"].dataset.isel(chain=1, draw=7, participant=0)
    assert float(theirs[1, 7, :39].sum()) == pytest.approx(
        log_likelihood(ROWS[:40], draw["rate"].item(), draw["response_scale"].item())
    )
    np.testing.assert_allclose(points["elpd"], az.loo(fitted.posterior, pointwise=True).elpd_i, atol=2e-3)
    table = fitted.comparison.set_index("learner")
    assert table["elpd_loo"].to_dict() == pytest.approx(
        {RULE: points["elpd"].sum(), "guessing": len(points) * np.log(0.5)}
    )
    assert table["difference"]["guessing"] < -2 * table["difference_se"]["guessing"] < 0


@pytest.mark.slow
@pytest.mark.optimised(False)
def test_integrating_people_out_agrees_with_nuts_on_the_whole_model(fitted):
    people = cuewise.load_people(ROWS)
    likelihood = Likelihood(CANDIDATE, Crowd.from_people(people), 0)
    model = reparam(lambda: hierarchical_model(likelihood), {"score": LocScaleReparam(centered=0)})
    with jax.enable_x64(True):
        mcmc = MCMC(NUTS(model, target_accept_prob=0.95), num_warmup=400, num_samples=3000, progress_bar=False)
        mcmc.run(jax.random.key(0))
        whole = jax.tree.map(np.asarray, mcmc.get_samples(group_by_chain=True))
    ours = fitted.posterior["posterior"]
    for index, each in enumerate(CANDIDATE.free):
        pairs = [
            (each.to_unit(ours[f"typical_{each.name}"].values), ndtr(whole["centre"][..., index])),
            (ours[f"spread_{each.name}"].values, whole["spread"][..., index]),
            *((each.to_unit(ours[each.name].values[..., n]), ndtr(whole["score"][..., n, index])) for n in range(6)),
        ]
        for pair in pairs:
            for moment in pair, [(draws - draws.mean()) ** 2 for draws in pair]:
                error = np.hypot(*(float(az.mcse(draws)) for draws in moment))
                assert abs(moment[0].mean() - moment[1].mean()) < 4 * error


@pytest.mark.slow
@pytest.mark.optimised(False)
def test_too_few_draws_or_nodes_are_admitted(monkeypatch):
    monkeypatch.setattr(integration, "OPENING", (32,))
    monkeypatch.setattr(integration, "MAX_NODES", 32)
    monkeypatch.setattr(sampling, "ATTEMPTS", 1)
    result = fit(crowd([(0.1, 3)] * 20, 400), RULE, method="hierarchical", draws=50)
    assert "the sampler has not converged" in said(result) and "integrating over people has not" in said(result)
    assert not result.summary["converged"] and not result.fits["converged"].any()
    assert result.group[["typical", "low", "high", "spread"]].isna().all(axis=None) and "R-hat" in str(result)


@pytest.mark.slow
def test_intervals_cover_at_their_nominal_rate():
    """Groups are drawn from the prior, so coverage is exactly nominal; its error is taken across groups."""
    rng, coverage = np.random.default_rng(0), []
    for seed in range(6):
        scores = rng.normal(rng.normal(*CENTRE, 2), rng.lognormal(*LOG_SD, 2), (40, 2))
        truth = CANDIDATE.from_unit(ndtr(scores))
        found = fit(crowd(truth, seed=seed), RULE, method="hierarchical", draws=100).estimates
        coverage.append(pd.Series(truth.ravel()).between(found["low"], found["high"]).mean())
    error = max(np.std(coverage, ddof=1) / np.sqrt(6), np.sqrt(0.95 * 0.05 / 480))
    assert abs(np.mean(coverage) - 0.95) < 3 * error < 0.06


@pytest.mark.slow
def test_several_learners_are_compared_with_or_without_gradients_or_free_parameters(tmp_path):
    blind = replace(CANDIDATE.learner, name="blind", differentiable=False)
    fixed = {"response_scale": 3, "min_rate": 0.1}
    result = fit(ROWS, [RULE, blind, "le-pelley"], method="hierarchical", parameters=fixed, draws=100)
    opened = cuewise.load(result.save(tmp_path / "out"))
    assert set(opened.posterior.children) == {RULE, "blind"}
    assert opened.posterior["blind"]["posterior"]["rate"].shape == (4, 100, 6)
    elpd = opened.comparison.set_index("learner")["elpd_loo"]
    assert elpd["blind"] == pytest.approx(elpd[RULE])
    assert elpd["le-pelley"] == pytest.approx(opened.fits.query("learner == 'le-pelley'")["log_likelihood"].sum())
