"""The ordinal adequacy claims of Paskewitz & Jones (2023), each put to our own search."""

from typing import NamedTuple

from cuewise.comparisons.parameter_space.adequacy import adequacy
from cuewise.comparisons.replication.findings import Findings
from cuewise.comparisons.replication.paskewitz_jones import PAPER, SIMULATIONS

ALGORITHMS = {
    "bayesian-derived-attention": "Algorithm 5",
    "le-pelley": "Algorithm 2",
    "bayesian-regression": "Bayesian regression",
}


class Published(NamedTuple):
    place: str
    design: str  # whose effect has the same name
    learner: str
    always: bool  # or else, that the score cannot exceed 0
    variance: str = ""
    known: str = ""  # why it is known to be too strong


CLAIMS = [
    *(
        Published("Section 3.1", design, "bayesian-derived-attention", True, variance)
        for design in SIMULATIONS
        for variance in ("marginal", "conditional")
    ),
    Published("Section 3.5", "backward-blocking", "le-pelley", False),
    Published("Section 3.6", "backward-blocking-inattention", "le-pelley", False),
    Published("Section 3.6", "backward-blocking-inattention", "bayesian-regression", False),
    Published("Section 4", "inverse-base-rate", "bayesian-derived-attention", False, "marginal"),
    Published("Section 4", "inverse-base-rate", "bayesian-derived-attention", False, "conditional"),
    Published(
        "Section 4",
        "inverse-base-rate",
        "le-pelley",
        False,
        known="The claim is a little too strong: at a high min_rate the updates overshoot, and that gives the effect.",
    ),
]


def test(claim: Published, seed: int) -> Findings:
    parameters = {"variance": claim.variance} if claim.variance else {}
    result = adequacy(claim.design, claim.learner, parameters=parameters, seed=seed)
    row = result.effects.set_index("effect").loc[claim.design]
    holds = row["verdict"] in (["always"] if claim.always else ["never", "no-effect"])
    note = f"{result.data.sizes['sample']:,} parameter sets on 10 orders each."
    if not holds:
        against = result.extremes.query("effect == @claim.design and confirmed")
        against = against[(against["fresh_score"] < 0) == claim.always]
        for _, example in against.head(1).iterrows():
            values = parameters | {name: f"{example[name]:.6g}" for name in result.summary["inputs"]["searched"]}
            flags = " ".join(f"--set {name}={value}" for name, value in values.items())
            command = f"cuewise simulate {claim.design} --learner {claim.learner} {flags} --runs 10 --seed {seed}"
            note = f"{claim.known} This scores {example['score']:.4f}: {command}".strip()

    found = Findings(PAPER)
    who = ALGORITHMS[claim.learner] + (f" ({claim.variance} variance)" if claim.variance else "")
    statement = f"{who} {'always gives' if claim.always else 'cannot give'} the effect {claim.design}"
    ours = f"{row['verdict']}; scores from {row['minimum']:z.4f} to {row['maximum']:z.4f}"
    found.claim(claim.place, statement, ours, holds, note, known=bool(claim.known))
    return found
