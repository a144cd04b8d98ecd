"""Refusals that several models and learners share: be right, or say why not."""

import numpy as np

from cuewise.generative.errors import InputError
from cuewise.generative.trials import Array, Trials

MAX_CONDITION = 1e9  # of float64's 16 digits, this leaves 7


def check_conditioning(trials: Trials, prior_variance: float, noise_variance: float, source: str) -> None:
    """Refuse data so much sharper than the widest likely prior that the prior is lost in rounding.

    `source` names the parameters that give `prior_variance`.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        information = ((trials.cues**2).sum(1) @ trials.feedback).max()
        condition = np.float64(prior_variance) * max(information, 1) / noise_variance
    if not condition <= MAX_CONDITION or not 1e-100 < prior_variance < 1e100 or not 1e-100 < noise_variance < 1e100:
        raise InputError(
            f"weights with a variance of about {prior_variance:.3g} (from {source}) and a noise_variance of "
            f"{noise_variance:.3g} are too extreme to compute accurately on these trials. Rescale the cues and "
            "outcomes to about 1, or bring the variances nearer to 1"
        )


def check_binary(trials: Trials, model: str, exclusive: bool) -> None:
    """Refuse sizes other than 0 and 1; and, where outcomes are `exclusive`, feedback that is not exactly one."""
    for values, what in ((trials.cues, "a cue of value"), (trials.outcomes, "an outcome of size")):
        if len(places := np.argwhere((values != 0) & (values != 1))):
            raise InputError(
                f"the {model} model takes only cues and outcomes that are present or absent, but trial "
                f"{places[0, -2] + 1} has {what} {values[tuple(places[0])]:g}. Give each level a name of its own, "
                "or use a regression learner such as bayesian-derived-attention"
            )
    came = (trials.outcomes * trials.feedback).sum(-1)
    if exclusive and len(places := np.argwhere(trials.feedback.any(-1) & (came != 1))):
        raise InputError(
            f"the {model} model expects exactly one of the outcomes on each trial with feedback, but trial "
            f"{places[0, -1] + 1} has {came[tuple(places[0])]:g}. Set outcome_coding=separate, so that each "
            "outcome comes or not by itself"
        )


def refuse_negative_cues(name: str, trials: Trials) -> None:
    refuse(name, "cues of 0 or more", trials.cues, trials.cues < 0)


def refuse_beyond_one(name: str, trials: Trials) -> None:
    for what, values in {"cues": trials.cues, "outcomes": trials.outcomes}.items():
        refuse(name, f"{what} from 0 to 1", values, (values < 0) | (values > 1))


def refuse(name: str, allowed: str, values: Array, is_wrong: Array) -> None:
    """Name the first of `values` (trial, ...) that `is_wrong` marks, if any, and say in words what is `allowed`."""
    if len(places := np.argwhere(is_wrong)):
        raise InputError(
            f"{name} is defined only for {allowed}, but trial {places[0, -2] + 1} has one of "
            f"{values[tuple(places[0])]:g}. Rescale them, or use a learner such as rescorla-wagner"
        )
