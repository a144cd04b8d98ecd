"""Choosing the sampler of a reference: the best one that takes the trials and fits the model as it is declared."""

from typing import NamedTuple

import numpy as np

from cuewise.generative.errors import InputError, argument, unknown
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Trials
from cuewise.inference.declared.marginal import zero_positions
from cuewise.inference.declared.steps import discrete
from cuewise.inference.jax_helpers import float64
from cuewise.inference.model import Model, Sampler
from cuewise.inference.reference.declaration_checks import Agreement, check_against_declaration
from cuewise.inference.reference.general.filters import FILTERS, suits_filters
from cuewise.inference.reference.general.one_pass import GENERAL
from cuewise.inference.reference.kernel import Problem
from cuewise.inference.reference.mistakes import about_unmasked_cues, refuse_mistakes
from cuewise.inference.reference.nuts import NUTS
from cuewise.inference.reference.probing import factors
from cuewise.inference.rewriting import ADDED

SAMPLERS = ("auto", "mcmc", "exact", "general", "nuts")
READS_THE_DECLARATION = Agreement(True, "It runs on the declaration itself")


class ChosenSampler(NamedTuple):
    """A sampler, and what a reader should know about it."""

    sampler: Sampler
    checked: str  # how it was checked against the declaration
    cautions: list[str]
    alternatives: list[str]  # the names of the model's other samplers that may serve


def applicable(model: Model, name: str, parameters: Values, sequences: list[Trials]) -> list[Sampler]:
    """The samplers of this name, or all for "auto", that take these trials. The best is first; none is an error."""
    general = FILTERS if suits_filters(model, parameters, sequences[0]) else GENERAL
    offered = [*model.samplers, *([general, NUTS] if model.continuous else [])]
    names = dict.fromkeys([*SAMPLERS, *(each.name for each in offered)])
    if str(name) not in names:
        raise unknown("sampler", name, names)
    for trials in sequences:
        model.check(parameters, trials)

    accepting = []
    refusals = []
    for sampler in (each for each in offered if name in ("auto", each.name)):
        try:
            for trials in sequences:
                sampler.check(parameters, trials)
        except InputError as refusal:
            refusals.append(str(refusal))
        else:
            accepting.append(sampler)
    is_past_limits = name == "auto" and model.samplers and not any(each in model.samplers for each in accepting)
    if is_past_limits and _has_discrete_sites(model, parameters, sequences[0]):
        refusals.append(f"{argument('sampler', 'general')} may take these trials, but could need hours")
        accepting = []
    if not accepting:
        reason = "; ".join(refusals) or f"it has {', '.join(each.name for each in offered) or 'none'}"
        raise InputError(f"the sampler {name!r} does not apply to the {model.name} model: {reason}")
    return accepting


def choose(
    model: Model, name: str, parameters: Values, sequences: list[Trials], rng: np.random.Generator
) -> ChosenSampler:
    """The first applicable sampler that fits the declaration. One that does not is passed over, with a caution.

    `name` is a sampler's, or "auto". It must serve all the `sequences`, and `rng` is for checking it. A declaration
    that would give a wrong posterior is refused, whatever its sampler.
    """
    candidates = applicable(model, name, parameters, sequences)
    misfits: dict[str, str] = {}
    for sampler in candidates:
        agreement = _weakest_agreement(model, sampler, parameters, sequences, rng)
        if agreement.agrees:
            for trials in sequences:
                refuse_mistakes(model, parameters, trials, sampler.assumes)
            others = [each.name for each in candidates if each not in (sampler, NUTS) and each.name not in misfits]
            cautions = _cautions(model, sampler, misfits)
            if sampler in (GENERAL, NUTS):
                cautions += about_unmasked_cues(model, parameters, sequences[0])
            if sampler is GENERAL:
                cautions += _about_factors(model, parameters, sequences[0])
            if not agreement.saw_feedback:
                cautions.append(
                    f"the sampler {sampler.name!r} could not be checked against the likelihood of the {model.name} "
                    "model, since draws from the prior fit the feedback too seldom. Test it with cuewise.calibrate"
                )
            return ChosenSampler(sampler, agreement.words, cautions, others)
        misfits[sampler.name] = agreement.words

    refuse_mistakes(model, parameters, sequences[0])
    if model.continuous and name != "auto":
        advice = f"Use {argument('sampler', GENERAL.name)}, which runs on the declaration itself"
    elif model.continuous:
        advice = "Use fewer trials, so that the general sampler can take its place"
    else:
        advice = "Leave out continuous=False, so that the general sampler can take its place"
    raise InputError(f"{_misfit(model, misfits)}. {advice}")


def _weakest_agreement(
    model: Model, sampler: Sampler, parameters: Values, sequences: list[Trials], rng: np.random.Generator
) -> Agreement:
    """A disagreement on any sequence; or else a check that saw no feedback; or else the first check."""
    if sampler in (GENERAL, FILTERS, NUTS):
        return READS_THE_DECLARATION
    agreements = [check_against_declaration(model, sampler, parameters, trials, rng) for trials in sequences]
    return min(agreements, key=lambda each: (each.agrees, each.saw_feedback))


def _cautions(model: Model, sampler: Sampler, misfits: dict[str, str]) -> list[str]:
    cautions = []
    if misfits:
        cautions.append(f"{_misfit(model, misfits)}. The reference is by the sampler {sampler.name!r} instead")
    if sampler is NUTS:
        cautions.append(
            f"NUTS can miss a mode of the {model.name} posterior and still pass its diagnostics; "
            f"confirm the result with {argument('sampler', 'auto')}"
        )
    return cautions


@float64
def _has_discrete_sites(model: Model, parameters: Values, trials: Trials) -> bool:
    return bool(discrete(zero_positions(Problem(model, model.own(parameters), trials, 0))))


@float64
def _about_factors(model: Model, parameters: Values, trials: Trials) -> list[str]:
    written = [name for name in factors(model, parameters, trials) if not name.startswith(ADDED)]
    return [
        f"the {model.name} model has a factor, {name!r}, which cannot be drawn from, so a mode that it makes may be "
        "missed. If it is a mixture, write it as a distribution, such as MixtureSameFamily"
        for name in written[:1]
    ]


def _misfit(model: Model, misfits: dict[str, str]) -> str:
    name, reason = next(iter(misfits.items()))
    return f"the sampler {name!r} does not fit the {model.name} model as it is declared: {reason}"
