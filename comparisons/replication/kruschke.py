"""The figures and statements of Kruschke (2006), "Locally Bayesian learning", recomputed."""

import numpy as np
import pandas as pd
import xarray as xr

from cuewise.comparisons.choices.draw_budget import Sampling
from cuewise.comparisons.choices.of_posterior import Place, References
from cuewise.comparisons.choices.runs import Runs
from cuewise.comparisons.replication.findings import Findings, listed
from cuewise.comparisons.trial_by_trial.simulate import Simulation, simulate
from cuewise.generative.readers.load_design import load_design, parse_design
from cuewise.inference.registry import find_learner

PAPER = "Kruschke (2006)"
TESTS = ["I.PE", "I.PL", "I", "PE.PL"]
# The paper gives these only as bars. The values are those of an independent implementation that matches them to .001.
BARS = {
    "locally-bayesian": ("Figure 4", (0.992, 0.009, 0.706, 0.386)),
    "globally-bayesian": ("Figure 4", (0.954, 0.047, 0.5, 0.5)),
    "rational": ("Figure 5", (0.904, 0.096, 0.5, 0.5)),
}
STATED_ORDER = "EE EEEL EEEL LLLE LLLE LLLE"
PLOTTED_ORDER = "EE EE EE EL LE EL"
ORDERS = 20
NOTES = [
    "The paper plots its choice probabilities without printing them. The values that we compare with are those of "
    "an independent implementation, which agrees with the bars to .001.",
    "It leaves the network's details to its longer version (Psychological Review, 113, 677), and does not give the "
    "Kalman filter's parameters. We use a prior variance of 1, a noise variance of 0.5 and a drift variance of 0.01.",
    f"Figure 6 is described as using the order of the other figures, {STATED_ORDER}, but its curves are matched by "
    f"the shorter order {PLOTTED_ORDER}. Both are drawn, and the conclusion is the same.",
]


def statements(seed: int) -> Findings:
    found = Findings(PAPER)
    runs = {learner: simulate("highlighting", learner, order="listed", runs=1, seed=seed) for learner in BARS}
    for learner, run in runs.items():
        figure, bars = BARS[learner]
        ours = _tests(run, "E")[TESTS]
        found.panel(figure, f"{learner}: choices", "bars", ours.rename_axis("Test trial").to_frame("P(E)"), "P(E)")
        for test, published in zip(TESTS, bars, strict=True):
            found.number(figure, f"{learner}: P(E) on {test}", published, ours[test], 0.001)
        critical = ours[["I", "PE.PL"]]
        if learner == "locally-bayesian":
            found.claim(
                figure, f"{learner} shows highlighting", listed(critical), critical["I"] > 0.5 > critical["PE.PL"]
            )
        else:
            found.claim(figure, f"{learner} shows no highlighting", listed(critical), np.allclose(critical, 0.5))
        (_clusters if learner == "rational" else _network)(found, learner, run.data.isel(group=0, run=0))
    _speed(found, runs["locally-bayesian"], runs["globally-bayesian"])
    _kalman(found)
    _noisy_or(found, seed)
    _second_phase(found)
    return found


def _noisy_or(found: Findings, seed: int) -> None:
    place = "Other Bayesian models"
    note = "The paper gives no equations for it. This is our reading of the model, at its default parameters."
    ours = _tests(simulate("highlighting", "noisy-or", order="listed"), "E")[["I", "PE.PL"]]
    found.claim(place, "The noisy-OR model shows no highlighting", listed(ours), np.allclose(ours, 0.5), note)

    # The design's own shuffling stays within its stages, so here all the training trials are one stage.
    text = '[[stage]]\ntrials = ["11 I.PE -> E", "11 I.PL -> L"]\n[[stage]]\ntrials = ["PE -> ?"]'
    runs = simulate(parse_design(text), "noisy-or", runs=ORDERS, seed=seed)
    spread = np.ptp(runs.data["cause"].sel(statistic="mean").isel(group=0, trial=-1).values, axis=0).max()
    ours_in_words = f"over {ORDERS} orders, its final beliefs differ by at most {spread:.9f}"
    found.claim(place, "Only the frequencies of the trials matter to it, not their order", ours_in_words, spread < 1e-9)


def belief_network(seed: int) -> Findings:
    """A task of its own, since its posterior takes longer than all the rest."""
    found = Findings(PAPER)
    learner = find_learner("particles:belief-network")  # for its model and its response rule alone
    runs = Runs(load_design("highlighting"), "listed", seed)
    at = {test: len(runs[1][0]) - len(TESTS) + TESTS.index(test) for test in ("I", "PE.PL")}
    values = learner.values(with_model=True)
    references = References(learner, values, runs, lambda _: [np.array([*at.values()])], Sampling())
    references.draw(shown=False)
    drawn = {test: references.summary(Place(1, 0, index)) for test, index in at.items()}
    ours = "P(E): " + ", ".join(
        f"{test} {each.probability[0]:.3f} ± {each.mcse[0]:.3f}" for test, each in drawn.items()
    )
    holds = not references.faults() and all(
        abs(each.probability[0] - 0.5) < 4 * each.mcse[0] for each in drawn.values()
    )
    note = (
        "This is its posterior, with Monte Carlo errors. The priors are second-hand, from a third party's program. "
        "Under them it also fails the summation test that Courville et al. (2004) report."
    )
    found.claim("Other Bayesian models", "The sigmoid belief network shows no highlighting", ours, holds, note)
    return found


def _second_phase(found: Findings) -> None:
    text = '[[stage]]\nrepeat = {}\ntrials = ["3 I.PE -> E", "I.PL -> L"]\n[[stage]]\ntrials = ["I -> ?", "PE.PL -> ?"]'
    short, ours = (_tests(simulate(parse_design(text.format(n)), "rational", order="listed"), "E") for n in (2, 15))
    statement = "On the second phase alone, the rational model shows some of the inverse base rate effect"
    note = (
        "The footnote gives no length. This is for 15 epochs, as in Kruschke (1996). With only the 2 epochs of the "
        f"figures, P(common) on PE.PL is still {short['PE.PL']:.3f}."
    )
    found.claim("Footnote 1", statement, f"P(common): {listed(ours)}", ours["I"] > 0.5 > ours["PE.PL"], note)


def _tests(run: Simulation, outcome: str) -> pd.Series:
    last = run.choices["stage"].iloc[-1]
    return run.choices[(run.choices["stage"] == last) & (run.choices["outcome"] == outcome)].set_index("cues")[
        "probability"
    ]


def _network(found: Findings, learner: str, data: xr.Dataset) -> None:
    final = data.isel(trial=-1).sel(statistic="mean")
    hidden = final["hidden_weight"].sel(hidden="I").to_pandas().T[["PE", "PL"]].loc[[-4, 0]]
    output = final["output_weight"].sel(outcome="E").to_pandas().T
    shown = hidden.rename(columns="hidden I ← {}".format).rename_axis("Weight")
    found.panel("Figure 4", f"{learner}: hidden weights", "bars", shown, "Belief")
    shown = output.rename(columns="E ← hidden {}".format).rename_axis("Weight")
    found.panel("Figure 4", f"{learner}: outcome weights", "bars", shown, "Belief")
    inhibition = f"P(inhibits hidden I): {listed(hidden.loc[-4])}"
    if learner == "globally-bayesian":
        mirrored = np.isclose(*hidden.loc[-4]) and np.allclose(output.to_numpy(), output.to_numpy()[::-1, ::-1])
        found.claim("Figure 4", "The global model's beliefs are symmetric", inhibition, mirrored)
        return
    holds = hidden.loc[-4, "PL"] > 0.99 and hidden.loc[0, "PE"] > 0.99
    found.claim("Figure 4", "The local model believes that PL inhibits hidden I, and PE does not", inhibition, holds)
    note = "The text says −5; its figure and the longer paper have −4."
    found.number("Figure 4", "that inhibitory weight", -5, hidden["PL"].idxmax(), 0, note, known=True)
    statement = "Its belief that E ← hidden I is +5 exceeds .4, and that it is −5 is near 0"
    found.claim("Figure 4", statement, listed(output["I"]), output.loc[5, "I"] > 0.4 and output.loc[-5, "I"] < 0.01)


def _clusters(found: Findings, learner: str, data: xr.Dataset) -> None:
    # A trial's row tells which cluster the trial before it joined.
    joined = data["previous_cluster"].sel(statistic="mean").shift(trial=-1)
    trials = pd.DataFrame({"Cluster": joined, "kind": data["cues"]})[data["stage"].values != "test"]
    counts = pd.crosstab(trials["Cluster"].astype(int), trials["kind"])
    found.panel("Figure 5", "rational: clusters", "bars", counts, "Trials")
    ours = "; ".join(listed(row[row > 0], 0) for _, row in counts.iterrows())
    found.claim(
        "Figure 5",
        "It ends with two clusters of 11, one for each kind of trial",
        ours,
        sorted(counts.to_numpy().flat) == [0, 0, 11, 11],
    )


def _speed(found: Findings, *runs: Simulation) -> None:
    local, whole = (
        (run.data["probability"] * run.data["feedback"]).sum("outcome", min_count=1).squeeze().to_series().dropna()
        for run in runs
    )
    ours = f"mean P(correct): {local.mean():.4f} against {whole.mean():.4f}"
    found.claim("Globally Bayesian learning", "The local model learns faster", ours, local.mean() > whole.mean())
    behind = local.index[local < whole - 1e-9].tolist()
    note = "It leads on average, and on every other trial once there is feedback to learn from."
    found.claim(
        "Globally Bayesian learning",
        "It is more accurate throughout",
        f"behind on trial(s) {behind}",
        not behind,
        note,
        known=True,
    )


def _kalman(found: Findings) -> None:
    for name, order in (("stated order", STATED_ORDER), ("plotted order", PLOTTED_ORDER)):
        # The paper codes the outcomes as +1 and −1 on one output.
        trials = [{"E": "PE.I -> E", "L": "I.PL -> E(-1)"}[kind] for kind in order.replace(" ", "")] + ["I -> ?"]
        run = simulate(parse_design(f"[[stage]]\ntrials = {trials}"), "kalman", order="listed")
        weight = run.data["weight"].squeeze(drop=True).rename(trial="Trial")
        mean = weight.sel(statistic="mean").to_pandas()
        variance = weight.sel(statistic="sd").to_pandas() ** 2
        found.panel("Figure 6", f"Means, {name}", "lines", mean, "Mean weight")
        found.panel("Figure 6", f"Uncertainties, {name}", "lines", variance, "Variance")
        end = mean.iloc[-1]
        spread = variance.iloc[-1]
        note = f"In the {name}; we take nearly to mean within .05."
        holds = abs(end["I"]) < 0.05 and abs(end["PE"] + end["PL"]) < 0.05
        found.claim(
            "Figure 6", "The mean of I ends nearly at zero, and PE and PL nearly opposite", listed(end), holds, note
        )
        holds = abs(spread["PE"] - spread["PL"]) < 0.05 and (spread < variance.iloc[0]).all()
        found.claim("Figure 6", "The uncertainties fall, and end nearly symmetric", listed(spread), holds, note)
