"""From one learner's surveys, searches and posteriors to its rows of the scoreboard."""

from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cuewise.comparisons.benchmark import search
from cuewise.comparisons.benchmark.benchmark_result import FOUND, NO_MODEL, NO_REFERENCE, NOT_DRAWN, NOT_FOUND
from cuewise.comparisons.benchmark.pairing import Entrant, Pairing
from cuewise.comparisons.benchmark.survey import Posterior, Survey
from cuewise.comparisons.replication.effect_table import CANNOT_RUN
from cuewise.comparisons.verdicts import rules
from cuewise.comparisons.verdicts.claim_sizes import mean_sizes
from cuewise.comparisons.verdicts.verdict_cautions import is_limited
from cuewise.generative.errors import argument

CLAIM_COLUMNS = ["learner", "phenomenon", "claim", "streaming", "streaming_se", "streaming_side"]
CLAIM_COLUMNS += ["batch", "batch_se", "mcse", "batch_side", "verdict", "streaming_prediction", "batch_prediction"]
CLAIM_COLUMNS += ["limit", "runs"]
NO_POSTERIOR = dict.fromkeys(["batch", "batch_se", "mcse", "batch_prediction"], np.nan) | {
    "batch_side": "",
    "verdict": "",
}
UNTRUSTED = "untrusted reference"


class Scores(NamedTuple):
    """One learner's part of the result."""

    rows: list[dict[str, Any]]  # for each phenomenon
    claims: list[dict[str, Any]]
    together: dict[str, Any]  # the set of parameters that shows the most, and how it was sought


def scores(
    pairings: list[Pairing], surveys: list[Survey], joint: list[dict[str, search.Witness]], drawn: dict[str, Posterior]
) -> Scores:
    """`joint` has the sets that were tried on all phenomena, and `drawn` the posteriors; both are by phenomenon."""
    entrant = pairings[0].entrant
    at_defaults = {
        pairing.design.name for pairing, each in zip(pairings, surveys, strict=True) if each.side == "present"
    }
    shown, together = _most_together(entrant, at_defaults, joint)
    rows = []
    claims = []
    for pairing, found in zip(pairings, surveys, strict=True):
        name = pairing.design.name
        place = {"learner": entrant.learner.name, "phenomenon": name}
        own = _claims(pairing, found)
        in_model, notes = _in_model(entrant, found, drawn.get(name), own)
        witnesses = [each for each in (found.witness, *(tried.get(name) for tried in joint)) if each]
        rows.append(
            place
            | {"defaults": found.side, "size": min((each["streaming"] for each in own), default=np.nan)}
            | _anywhere(entrant, found, search.best(witnesses))
            | in_model
            | {"together": name in shown, "note": "; ".join([*found.notes, *notes])}
        )
        claims += [place | each for each in own]
    return Scores(rows, claims, together)


def _most_together(
    entrant: Entrant, at_defaults: set[str], joint: list[dict[str, search.Witness]]
) -> tuple[set[str], dict[str, Any]]:
    """The phenomena that the best set shows, and that set. A tie goes to the defaults, and then to fewer cautions."""

    def raised(showing: dict[str, search.Witness]) -> Counter:
        return Counter(caution for each in showing.values() for caution in each.cautions)

    sets = [{name: each for name, each in tried.items() if each.shows} for tried in joint]
    best = max(sets, key=lambda showing: (len(showing), -raised(showing).total()), default={})
    effort = {"runs": entrant.runs, "samples": entrant.samples}
    if len(best) <= len(at_defaults):
        return at_defaults, {"parameters": "defaults", "cautions": ""} | effort
    parameters = _in_words(entrant, next(iter(best.values())))
    cautions = "; ".join(f"{caution} on {count}" for caution, count in raised(best).items())
    return set(best), {"parameters": parameters, "cautions": cautions} | effort


def _claims(pairing: Pairing, found: Survey) -> list[dict[str, Any]]:
    """The learner's side of each claim."""
    if found.measures is None:
        return []
    (effect,) = pairing.design.effects
    runs = found.measures.size.shape[-1]
    errors = found.measures.size.std(-1, ddof=1) / np.sqrt(runs)
    predictions = found.measures.prediction.mean(-1)
    measured = zip(effect.claims, mean_sizes(found.measures), errors, predictions, strict=True)
    return [
        {"claim": claim.text, "streaming": size.mean, "streaming_se": error, "streaming_side": rules.presence(size)}
        | {"streaming_prediction": prediction, "limit": size.limit, "runs": runs}
        | NO_POSTERIOR
        for claim, size, error, prediction in measured
    ]


def _anywhere(entrant: Entrant, found: Survey, witness: search.Witness | None) -> dict[str, Any]:
    row = {"anywhere": NOT_FOUND, "found_at": "", "found_size": np.nan, "found_cautions": ""}
    if found.side == "present":
        return row | {"anywhere": FOUND, "found_at": "defaults"}
    if witness:
        where = {"found_at": _in_words(entrant, witness), "found_size": witness.size}
        return where | {"anywhere": FOUND, "found_cautions": "; ".join(witness.cautions)}
    if found.side == CANNOT_RUN and found.scores is None:
        return row | {"anywhere": CANNOT_RUN}
    return row if entrant.samples else row | {"anywhere": "not-searched"}


def _in_model(
    entrant: Entrant, found: Survey, drawn: Posterior | None, claims: list[dict[str, Any]]
) -> tuple[dict[str, Any], list[str]]:
    """The verdict, and notes on it. The posterior's side is also added to each of `claims`."""
    row = {"posterior": "", "posterior_size": np.nan}
    if entrant.learner.model is None:
        return row | {"verdict": NO_MODEL}, []
    if found.measures is None:
        return row | {"verdict": CANNOT_RUN}, []
    if drawn is None:
        return row | {"verdict": NOT_DRAWN}, []
    if drawn.judgement is None:
        return row | {"verdict": NO_REFERENCE}, drawn.notes

    judgement = replace(drawn.judgement, streaming=found.measures)  # it may have been drawn for another learner
    judged = judgement.rows()
    for claim, each in zip(claims, judged, strict=True):
        claim.update({name: each[name] for name in NO_POSTERIOR})
    row["posterior"] = rules.together(each["batch_side"] for each in judged)
    row["posterior_size"] = min(each["batch"] for each in judged)
    notes = [UNTRUSTED] * (not judgement.trusted) + drawn.notes
    notes += dict.fromkeys(each["limit"] for each in judged if is_limited(each))
    notes += ["unidentified"] * (not judgement.identified.all())
    return row | {"verdict": judged[0]["effect_verdict"]}, notes


def _in_words(entrant: Entrant, witness: search.Witness) -> str:
    """The searched parameters, as `simulate` takes them."""
    values = entrant.at(witness.point)
    return " ".join(f"{each.name}={values[each.name]:.9g}" for each in entrant.axes)


def cautions(rows: list[dict[str, Any]], together: dict[str, dict[str, Any]]) -> list[str]:
    """What a reader of the totals should know. `together` has each learner's best set."""
    found = []
    undecided = Counter(row["learner"] for row in rows if row["defaults"] == "undecided")
    if undecided:
        counts = ", ".join(f"{count} of {learner}'s" for learner, count in undecided.items())
        found.append(
            f"some sizes are too near the margin to judge, and count as not shown at the defaults ({counts}); "
            f"more {argument('runs')} may decide them"
        )
    flagged = Counter((row["learner"], row["found_cautions"]) for row in rows if row["found_cautions"])
    for (learner, raised), count in flagged.items():
        found.append(
            f"{learner} was found to show {count} of its phenomena only where it raises the warning “{raised}”"
        )
    for learner, best in together.items():
        if best["cautions"]:
            found.append(f"the set at which {learner} shows the most together raises warnings: {best['cautions']}")
    for learner, count in Counter(row["learner"] for row in rows if UNTRUSTED in row["note"]).items():
        found.append(f"the reference of {learner} is untrusted on {count} phenomena, whose verdicts are undecided")
    return found
