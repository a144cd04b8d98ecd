"""The latent-cause model. It has no sampler of its own."""

import numpy as np

from cuewise.generative.errors import InputError
from cuewise.generative.models.latent_cause import (
    CONCENTRATION,
    CUE_VARIANCE,
    MOST_CAUSES,
    OUTCOME_VARIANCE,
    RECENCY,
    latent_cause,
)
from cuewise.generative.models.regression import START_VARIANCE
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Trials
from cuewise.inference.model import Model
from cuewise.inference.quantities import Quantity

CAUSES = Quantity("causes", (), "Number of causes")
MAX_TRIALS = 20_000  # since each trial looks back at all the others


def check(parameters: Values, trials: Trials) -> None:
    if trials.sizes.trials > MAX_TRIALS:
        raise InputError(
            f"the latent-cause model weighs every earlier trial, so it takes up to {MAX_TRIALS:,}, not "
            f"{trials.sizes.trials:,}. Use fewer, or a regression learner such as kalman"
        )
    if len(places := np.argwhere(np.diff(trials.time) <= 0)):
        raise InputError(
            f"the latent-cause model needs time to pass between trials, but trial {places[0, -1] + 2} does not come "
            "after the one before it"
        )


LATENT_CAUSE_MODEL = Model(
    name="latent-cause",
    summary="Each trial has a cause with its own weights, and recent causes are the likelier",
    citation="Gershman et al., 2017",
    declaration=latent_cause,
    parameters=(CONCENTRATION, RECENCY, CUE_VARIANCE, OUTCOME_VARIANCE, START_VARIANCE, MOST_CAUSES),
    quantities=(CAUSES,),
    check=check,
)
