"""The simulations, figures and statements of Paskewitz & Jones (2023), recomputed."""

from functools import cache

import numpy as np
import pandas as pd
import xarray as xr

from cuewise.comparisons.replication.findings import Findings, listed
from cuewise.comparisons.replication.published_results import BASE_RATES
from cuewise.comparisons.trial_by_trial.compare import compare
from cuewise.comparisons.trial_by_trial.simulate import simulate
from cuewise.generative.readers.load_design import load_design

PAPER = "Paskewitz & Jones (2023)"
RUNS = 200
AS_RUN = {"variance": "conditional"}  # the rule that gives the published numbers
SIMULATIONS = {  # the figure, and the published probability of the favoured outcome on each test
    "learned-predictiveness": ("Figure 2", 0.65),
    "blocking-inattention": ("Figure 3", 0.55),
    "value": ("Figure 4", 0.66),
    "backward-blocking": ("Figure 5", 0.64),
    "backward-blocking-inattention": ("Figure 6", 0.55),
}
# For each design with a transfer stage: the stage before it, and the cues that gain attention there over others.
ATTENDED = {
    "learned-predictiveness": ("relevance", "AB", "XY"),
    "blocking-inattention": ("double", "EG", "XY"),
    "value": ("value", "AB", "CD"),
    "backward-blocking-inattention": ("single", "EG", "XY"),
}
FULL_DESIGNS = ("learned-predictiveness", "blocking-inattention")  # whose published experiments are built in too
NOTES = [
    "The paper does not say how often each stage repeats. Ten times, and five for backward blocking, give its numbers.",
    "Its numbers come from a weight variance of 1/diag(ψ1), which the authors' package uses, where Algorithm 5 prints "
    "diag(ψ1⁻¹). The figures here use the first (variance=conditional); cuewise's default is the printed one.",
    "Equation 16 puts E[τ²] into the prior, and Algorithm 5 puts in E[τ⁻²]. The second is the mean-field update, "
    "and is what cuewise uses.",
    "The paper leaves three details open. φ starts at its prior; k counts the outcomes that have been possible so "
    "far, this trial's included; and the sum of E[w²] runs over those outcomes.",
    "Algorithm 5 makes one update a trial and leaves past outcomes as they were, so it is not the converged "
    "mean-field solution. Panel (a) of Figures 2 to 6 shows that solution too, and the posterior.",
    "The caption of Figure 4 says Simulation 4, for what the text calls Simulation 3. Its rewards of 100 and 10 "
    "enter the simulation as 1 and 0.1.",
]


def simulation(design: str, seed: int) -> Findings:
    """One of the five simulations: its numbers, its figure and what the text says of it."""
    found = Findings(PAPER)
    (figure, published) = SIMULATIONS[design]
    as_run = simulate(design, parameters=AS_RUN, runs=RUNS, seed=seed)
    posterior = compare(design, order="listed", sampler="exact", draws=10, seed=seed)
    sizes = {
        "authors' variance": as_run.effects["size"],
        "printed variance": simulate(design, runs=RUNS, seed=seed).effects["size"],
        "converged": simulate(design, parameters={"updates": "converged"}, runs=RUNS // 10, seed=seed).effects["size"],
        "posterior": posterior.effects["batch"],
    }
    favoured = 0.5 + pd.DataFrame(sizes).set_index(as_run.effects["claim"].rename("Test")) / 2
    found.panel(figure, f"Tests of {design}", "bars", favoured, "P(favoured outcome)")
    name = "P(favoured outcome)"
    means = favoured.mean()
    found.number(f"{figure}(a)", name, published, means["authors' variance"], 0.005, f"Both tests, {RUNS} orders.")
    note = "With Algorithm 5 as printed, whose variance rule is not the one behind the published numbers."
    found.number(f"{figure}(a)", name, published, means["printed variance"], 0.005, note, known=True)

    similar = posterior.max_gap < 0.05 and set(posterior.verdicts.values()) == {"in-the-model"}
    ours = f"largest gap {posterior.max_gap:.3f}; {posterior.verdicts[design]}"
    note = "We take similar to mean within .05 on every trial, in the listed order, with the same effect."
    found.claim("Section 2.3", f"MCMC would give similar results on {design}", ours, similar, note)
    particles = simulate(design, "derived-attention-particles", order="listed", runs=1, seed=seed)
    gap = abs(particles.choices["probability"] - posterior.choices["batch"]).max()
    found.claim(
        "Section 2.3", f"So would a particle filter on {design}", f"within {gap:.3f} of the posterior", gap < 0.05
    )

    data = as_run.data.isel(group=0)
    (_transfer if design in ATTENDED else _backward_blocking)(found, figure, design, data)
    return found


def full_design(design: str, seed: int) -> Findings:
    """The statement that the published experiment gives results like those of the paper's small design."""
    found = Findings(PAPER)
    for variance in ("conditional", "marginal"):
        small, full = (
            simulate(name, parameters={"variance": variance}, runs=RUNS, seed=seed).effects
            for name in (design, f"{design}-full")
        )
        statement = f"The actual experiment gives similar results to {design} ({variance} variance)"
        ours = f"size {full['size'].mean():.3f}, against {small['size'].mean():.3f} in the small design"
        note = f"We take similar to mean that every claim is present, over {RUNS} orders at the paper's parameters."
        found.claim("Section 3.1", statement, ours, set(full["presence"]) == {"present"}, note)
    return found


def _curves(
    data: xr.Dataset, quantity: str, stages: list[str], pairs: dict[str, list[str]] | None = None
) -> pd.DataFrame:
    """Mean beliefs by trial, through these stages and up to the trial after, which shows their last lesson."""
    inside = np.flatnonzero(np.isin(data["stage"].values[0], stages))
    belief = data[quantity].sel(statistic="mean").mean("run").isel(trial=slice(inside[0], inside[-1] + 2))
    if pairs is None:
        return belief.to_pandas().rename_axis("Trial")
    columns = {
        f"{cue} → {outcome}": belief.sel(cue=cue, outcome=outcome).to_series()
        for outcome in pairs
        for cue in pairs[outcome]
    }
    return pd.DataFrame(columns).rename_axis("Trial")


def _weights(data: xr.Dataset, stages: list[str], cues: str) -> pd.DataFrame:
    """The curves of these cues' weights, for the outcomes that each was paired with in these stages."""
    pairs: dict[str, list[str]] = {}
    trials = data[["stage", "cues", "feedback"]].isel(run=0).to_dataframe().reset_index()
    for row in trials[trials["stage"].isin(stages) & (trials["feedback"] > 0)].itertuples():
        pairs[row.outcome] = sorted({*pairs.get(row.outcome, []), *set(row.cues.split(".")) & set(cues)})
    return _curves(data, "weight", stages, dict(sorted(pairs.items())))


def _transfer(found: Findings, figure: str, design: str, data: xr.Dataset) -> None:
    stage, more, less = ATTENDED[design]
    early = [each for each in dict.fromkeys(data["stage"].values[0]) if each not in ("transfer", "test")]
    cues = "".join(sorted({*"AB", *more, *less}))
    panels = {
        "(b)": (f"Attention, {stage} stage", _curves(data, "attention", [stage])[list(cues)], "E[τ²]"),
        "(c)": ("Weights before the transfer stage", _weights(data, early, cues), "E[w]"),
        "(d)": ("Weights, transfer stage", _weights(data, ["transfer"], cues), "E[w]"),
    }
    for part, (title, curves, label) in panels.items():
        # Attention jumps on the first transfer trial, when k grows, so its panel stops before that.
        curves = curves.iloc[:-1] if part == "(b)" else curves
        found.panel(figure, title, "lines", curves, label)
        last = curves.iloc[-1].groupby(lambda name: name[0]).max()[[*more, *less]]
        statement = f"{title}: greater for {' and '.join(more)} than for {' and '.join(less)}"
        found.claim(figure + part, statement, listed(last), last[list(more)].min() > last[list(less)].max())


def _backward_blocking(found: Findings, figure: str, design: str, data: xr.Dataset) -> None:
    curves = _curves(data, "weight", ["double", "single"], {"I": list("AXE"), "II": list("BYG")})
    found.panel(figure, "Weights; the single stage follows trial 20", "lines", curves, "E[w]")
    change = curves.iloc[-1] - _curves(data, "weight", ["single"], {"I": list("AXE"), "II": list("BYG")}).iloc[0]
    rise = change[["A → I", "B → II"]]
    fall = change[["X → I", "Y → II"]]
    statement = "In the single stage the weights of A and B rise, and those of the absent X and Y fall"
    found.claim(f"{figure}(b)", statement, f"changes: {listed(pd.concat([rise, fall]))}", rise.min() > 0 > fall.max())


def other_statements(seed: int) -> Findings:
    """What the paper says of its other algorithms, and its Table 1."""
    found = Findings(PAPER)

    @cache
    def run(design: str, learner: str, **parameters: float | str) -> tuple[float, pd.DataFrame]:
        result = simulate(design, learner, parameters=parameters, runs=10, seed=seed)
        return result.effects["size"].mean(), result.choices

    third = run("blocking-inattention", "bayesian-regression")[1]["probability"]
    equals = {
        "Algorithms 3 and 4 are equivalent": run("blocking-inattention", "bayesian-regression", form="natural"),
        "Algorithm 3 is the Kalman filter without drift": run(
            "blocking-inattention", "kalman", drift_variance=0, prior_variance=0.2, noise_variance=1
        ),
    }
    for statement, (_, choices) in equals.items():
        gap = abs(choices["probability"] - third).max()
        found.claim("Section 2.2", statement, f"largest difference {gap:.0e}", gap < 1e-10)

    for learner, designs, shown, statement in (
        ("le-pelley", list(SIMULATIONS)[:3], True, "Algorithm 2 gives the effects of Simulations 1 to 3"),
        (
            "rescorla-wagner",
            list(SIMULATIONS),
            False,
            "Algorithm 1 gives neither selective attention nor retrospective revaluation",
        ),
        ("bayesian-regression", ["backward-blocking"], True, "Bayesian regression gives backward blocking"),
        ("bayesian-regression", ["latent-inhibition"], True, "Bayesian regression gives latent inhibition"),
        (
            "bayesian-regression",
            ["two-cue-forward-blocking", "overshadowing"],
            True,
            "Bayesian regression gives blocking and overshadowing",
        ),
        (
            "rescorla-wagner",
            ["two-cue-forward-blocking", "overshadowing"],
            True,
            "Algorithm 1 gives blocking and overshadowing",
        ),
    ):
        sizes = pd.Series({design: run(design, learner)[0] for design in designs})
        found.claim("Section 2", statement, f"sizes: {listed(sizes)}", ((sizes > 0.02) == shown).all())

    categories = [design for design in SIMULATIONS if design != "value"]
    sizes = pd.DataFrame(
        {
            name: {design: run(design, name)[0] for design in categories}
            for name in ("probit-attention", "bayesian-derived-attention")
        }
    )
    note = (
        "We take this to mean the same ordinal effects, and leave out value, whose outcomes are not categories. "
        f"Their sizes do differ; those of Algorithm 5 are: {listed(sizes['bayesian-derived-attention'])}."
    )
    probit = sizes["probit-attention"]
    found.claim(
        "Footnote 2",
        "A probit version does not differ substantially",
        f"sizes: {listed(probit)}",
        (probit > 0.02).all(),
        note,
    )

    trials = load_design("inverse-base-rate").schedules()[0]
    common = trials.trials.outcomes[:, trials.outcomes.index("C1")].sum() / trials.trials.feedback.any(1).sum()
    note = (
        "The table's two frequencies are swapped: in Kruschke (1996) each common outcome has 3/8 and each rare one 1/8."
    )
    found.number("Table 1", "the share of C1 trials", 1 / 8, common, 1e-9, note, known=True)
    for column, outcome in (("common", "C1"), ("rare", "R1")):
        table = BASE_RATES[[column]].rename(columns={column: "people"})
        for learner in ("bayesian-derived-attention", "le-pelley"):
            means = run("inverse-base-rate", learner)[1].groupby(["outcome", "cues"])["probability"].mean()[outcome]
            table[learner] = means[["I1", "PC1", "PR1", "PC1.PR1"]].to_numpy()
        found.panel("Table 1", f"Choices of the {column} outcome", "bars", table, "Proportion")
    return found
