from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cuewise
from cuewise.cli import main
from cuewise.comparisons.choices.draw_budget import Sampling
from cuewise.comparisons.choices.runs import Runs
from cuewise.comparisons.replication import adequacy_claims, effect_table, kruschke, paskewitz_jones, replicate
from cuewise.comparisons.replication.findings import EXPLAINED, FAILED, REPRODUCED, Findings
from cuewise.comparisons.verdicts import run_budget
from cuewise.comparisons.verdicts.claim_sizes import Claims
from cuewise.comparisons.verdicts.posterior_runs import PosteriorRuns
from cuewise.comparisons.verdicts.run_budget import RunBudget
from cuewise.inference.registry import LEARNERS

pytestmark = pytest.mark.filterwarnings("ignore::cuewise.CuewiseWarning")


def test_kruschke_reproduces_except_where_explained_and_twice_the_same():
    found = kruschke.statements(0)
    differing = [each for each in found.claims if each["status"] != REPRODUCED]
    assert [(each["ours"], each["status"]) for each in differing] == [
        ("−4.0000", EXPLAINED),
        ("behind on trial(s) [6]", EXPLAINED),
    ]
    assert found == kruschke.statements(0)


def test_a_number_that_does_not_reproduce_exits_1(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
    monkeypatch.setitem(kruschke.BARS, "rational", ("Figure 5", (0.91, 0.096, 0.5, 0.5)))
    monkeypatch.setattr(paskewitz_jones, "SIMULATIONS", {})
    monkeypatch.setattr(paskewitz_jones, "FULL_DESIGNS", ())
    monkeypatch.setattr(paskewitz_jones, "other_statements", lambda seed: Findings(paskewitz_jones.PAPER))
    monkeypatch.setattr(kruschke, "belief_network", lambda seed: Findings(kruschke.PAPER))
    monkeypatch.setattr(adequacy_claims, "CLAIMS", [])
    assert main(["replicate", "--no-table", "--out", str(tmp_path / "out")]) == 1
    out, err = capsys.readouterr()
    assert "rational: P(E) on I.PE = 0.91. Ours: 0.9037" in out and "figures and claims" in err


@pytest.mark.slow
@pytest.mark.optimised(False)
def test_a_claim_that_is_too_strong_gets_a_counterexample_that_reruns(monkeypatch, tmp_path):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
    (claim,) = adequacy_claims.test(adequacy_claims.CLAIMS[-1], 0).claims
    assert claim["status"] == EXPLAINED and claim["ours"].startswith("sometimes")
    assert main([*claim["note"].partition(": cuewise ")[2].split(), "--out", str(tmp_path / "out")]) == 0
    score = cuewise.load(tmp_path / "out").effects.query("effect == 'inverse-base-rate'")["size"].sum()
    assert score > 0.1 and f"scores {score:.4f}" in claim["note"]


@pytest.mark.slow
@pytest.mark.optimised(False)
def test_a_row_of_the_table_is_the_comparison_or_a_refusal(monkeypatch):
    for name in ("RUNS", "COSTLY_RUNS"):
        monkeypatch.setattr(effect_table, name, RunBudget(20, 20))
    monkeypatch.setattr(run_budget, "SAMPLED_RUNS", 20)
    monkeypatch.setattr(effect_table, "MOST_EFFORT", 1)
    rows = effect_table.model_rows("extinction", "shared-variance", 0)
    single = cuewise.compare("extinction", runs=20, at=[]).effects.iloc[0]
    columns = ["streaming", "batch", "verdict"]
    assert [rows[0][name] for name in columns] == pytest.approx(single[columns].tolist(), abs=1e-12)
    assert {row["verdict"] for row in effect_table.model_rows("value", "clustering", 0)} == {effect_table.CANNOT_RUN}


def test_whichever_is_undecided_gets_more_orders(monkeypatch):
    monkeypatch.setattr(effect_table, "RUNS", RunBudget(12, 768))
    monkeypatch.setattr(run_budget, "EXACT_RUNS", 12)
    rare, common = effect_table.model_rows("inverse-base-rate-3", "linear-regression", 0)[-2:]
    assert common["streaming_runs"] > 12 == common["batch_runs"]  # so few decide only for the posterior
    assert "undecided" not in (rare["verdict"], common["verdict"])


@pytest.mark.slow
@pytest.mark.optimised(False)
def test_more_effort_draws_a_shared_posterior_several_times_over():
    design, learner = cuewise.load_design("two-cue-backward-blocking"), LEARNERS["bayesian-derived-attention"]
    posterior = PosteriorRuns(learner, learner.values(), Claims(Runs(design, "shuffled", 0)), Sampling(), sharing=2)
    errors = []
    for runs in (2, 8):
        posterior.draw(runs)
        errors.append(posterior.measured().mcse)
    np.testing.assert_allclose(errors[1], errors[0] / 2, rtol=0.25)


@pytest.mark.parametrize(("factor", "decided"), [(1, False), (40, True)])
@pytest.mark.slow
@pytest.mark.optimised(False)
def test_an_untrusted_reference_gets_more_draws_and_no_more_orders(monkeypatch, factor, decided):
    monkeypatch.setattr(effect_table, "RUNS", RunBudget(20, 1280))
    monkeypatch.setattr(effect_table, "Sampling", partial(Sampling, max_draws=50))
    monkeypatch.setattr(effect_table, "MORE_DRAWS", factor)
    (row,) = effect_table.model_rows("two-cue-forward-blocking", "volatile-regression", 0)
    assert (row["verdict"] != "undecided") == decided
    assert row["batch_runs"] == run_budget.SAMPLED_RUNS


@pytest.mark.slow
def test_both_papers_reproduce_and_the_manual_s_table_is_current(tmp_path, monkeypatch):
    """The whole table takes too long, so every learner is rerun on one design."""
    designs = set(replicate.TABLE_DESIGNS)
    monkeypatch.setattr(replicate, "TABLE_DESIGNS", ["renewal"])
    result = cuewise.replicate()
    assert result.passed and FAILED not in set(result.claims["status"]), result
    assert (
        result.claims.set_index("published")["status"]["The sigmoid belief network shows no highlighting"] == REPRODUCED
    )
    full_designs = result.claims[result.claims["published"].str.startswith("The actual experiment")]
    assert full_designs["status"].tolist() == [REPRODUCED] * 2 * len(paskewitz_jones.FULL_DESIGNS)
    drawn = {each.stem for each in result.save(tmp_path / "out").glob("*.svg")}
    assert drawn >= {f"paskewitz-jones-figure-{n}" for n in range(1, 7)} | {f"kruschke-figure-{n}" for n in range(3, 7)}

    ours, documented = result.effects, pd.read_csv(Path(__file__).parents[2] / "docs" / "effects.csv")
    assert set(documented["learner"]) == {name for name, each in LEARNERS.items() if each.model and each.model.samplers}
    assert set(documented["design"]) == designs
    documented = documented[documented["design"].isin(ours["design"])].reset_index()
    keys = ["design", "effect", "learner"]
    assert ours[keys].values.tolist() == documented[keys].values.tolist()
    # Another processor may round differently, and so take another path through a random learner or a chain.
    exact = ~ours["learner"].map(lambda name: LEARNERS[name].random)
    np.testing.assert_allclose(ours["streaming"][exact], documented["streaming"][exact], atol=1e-6)
    assert not (abs(ours["batch"] - documented["batch"]) > 5 * np.hypot(ours["mcse"], documented["mcse"]) + 1e-6).any()
    decided = exact & (ours["verdict"] != "undecided") & (documented["verdict"] != "undecided")
    assert ours["verdict"][decided].tolist() == documented["verdict"][decided].tolist()
