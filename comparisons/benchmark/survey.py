"""The tasks of a benchmark: one learner on one phenomenon, and one model's posterior on one phenomenon."""

from typing import NamedTuple

import jax
import numpy as np

from cuewise.comparisons.benchmark import search
from cuewise.comparisons.benchmark.pairing import Pairing, shown
from cuewise.comparisons.benchmark.report_parts import MADE_BY_THE_RULE
from cuewise.comparisons.replication import effect_table
from cuewise.comparisons.verdicts import rules
from cuewise.comparisons.verdicts.claim_sizes import Judgement, Measures, mean_sizes
from cuewise.comparisons.verdicts.verdict_cautions import about_learning
from cuewise.generative.errors import InputError
from cuewise.generative.trials import Array, take
from cuewise.inference.jax_helpers import one_at_a_time

POSTERIORS = 2400  # for one phenomenon; a claim about accuracy needs one at every trial, so it gets fewer orders
FEWEST_RUNS = 5


class Survey(NamedTuple):
    """What a learner did on one phenomenon."""

    side: str  # at its defaults: a `Presence`, or "cannot-run"
    notes: list[str]
    measures: Measures | None = None  # (claim, run) at its defaults
    scores: Array | None = None  # the `promise` of the search's first points, if there was a search
    witness: search.Witness | None = None  # other parameters that show it, where the defaults do not


class Posterior(NamedTuple):
    """What a model's posterior gave on one phenomenon; no judgement, if it could not be drawn."""

    judgement: Judgement | None
    notes: list[str]


def survey(pairing: Pairing) -> Survey:
    """Judge the learner at its defaults, and then search its ranges."""
    entrant = pairing.entrant
    runs = range(1, entrant.runs + 1)
    claims = pairing.claims(runs)
    if refusal := pairing.refusal(entrant.own_values, claims):
        return Survey(effect_table.CANNOT_RUN, [refusal])

    with np.errstate(invalid="ignore", over="ignore"):
        measured = pairing.measure(entrant.own_values, claims, runs)
    measures = take(measured.measures, 0)
    if np.isfinite(measures).all():
        measures = _until_decided(pairing, measures)
        notes = [name for name, raised in measured.raised.items() if raised[0]]
        if any(about_learning(entrant.learner.name, claims[0].schedules, [each[0] for each in measured.predictions])):
            notes.append("training not learned")
        side = shown(measures)
        in_choices = rules.together(rules.presence(size._replace(prediction=None)) for size in mean_sizes(measures))
        if side == "absent" and in_choices == "present":
            notes.append(MADE_BY_THE_RULE)
        found = Survey(side, notes, measures)
    else:
        found = Survey(effect_table.CANNOT_RUN, ["its predictions are not finite"])
    if not entrant.samples or not entrant.axes:
        return found

    points = search.first_points(entrant, pairing.seed)
    scores = search.promise(pairing, points)
    witness = None if found.side == "present" else search.search_one(pairing, points, scores)
    return found._replace(scores=scores, witness=witness)


def _until_decided(pairing: Pairing, measures: Measures) -> Measures:
    """These measures at the defaults, with those of further orders while they are undecided."""
    entrant = pairing.entrant
    while shown(measures) == "undecided":
        runs = pairing.further_runs(range(1, measures.size.shape[-1] + 1), entrant.effort * entrant.runs)
        if not runs:
            break
        further = pairing.measure(entrant.own_values, pairing.claims(runs), runs)
        measures = Measures.join([measures, take(further.measures, 0)])
    return measures


@one_at_a_time
def posterior(pairing: Pairing, streaming: Measures) -> Posterior:
    """The posterior of the learner's model, drawn as for the table of effects, beside the learner's measures."""
    jax.clear_caches()  # each design compiles its own programs, and hundreds of them would fill the memory
    entrant = pairing.entrant
    claims = pairing.claims(range(1, entrant.runs + 1))
    tested = sum(len(claims[0].tested(group)) for group in range(len(pairing.design.groups)))
    afforded = claims[: max(FEWEST_RUNS, POSTERIORS // tested)]
    try:
        references = effect_table.reference(pairing.design, afforded, entrant.learner, entrant.values, pairing.seed)
    except InputError as refusal:
        return Posterior(None, [str(refusal)])
    return Posterior(references.judge(streaming), [*references.faults(), *references.chosen.cautions])
