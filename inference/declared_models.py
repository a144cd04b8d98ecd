"""The built-in models that are a declaration alone. Their learners and their references are derived."""

from cuewise.generative.errors import InputError
from cuewise.generative.models import belief_network as network
from cuewise.generative.models.competitive_combination import (
    RELIABILITY_RATE,
    RELIABILITY_SHAPE,
    competitive_combination,
)
from cuewise.generative.models.regression import NOISE_VARIANCE, START_VARIANCE
from cuewise.generative.models.separate_variance import separate_variance
from cuewise.generative.models.shared_variance import PRECISION_RATE, PRECISION_SHAPE
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Trials
from cuewise.inference.input_checks import check_binary, refuse_negative_cues
from cuewise.inference.latent_cause.model import CAUSES
from cuewise.inference.model import Model
from cuewise.inference.quantities import CUE, WEIGHT, Quantity

MAX_STIMULI = 10  # cues and outcomes of a belief network

SEPARATE_VARIANCE = Model(
    name="separate-variance",
    summary="Each weight has a variance of its own, so nothing that is learned of a cue carries to another outcome",
    citation="Neal, 1996",
    declaration=separate_variance,
    parameters=(PRECISION_SHAPE, PRECISION_RATE, NOISE_VARIANCE),
    quantities=(WEIGHT,),
)

COMPETITIVE_COMBINATION = Model(
    name="competitive-combination",
    summary="Cues are experts, whose predictions are averaged by their reliabilities",
    citation="after Dayan et al., 2000",
    declaration=competitive_combination,
    parameters=(START_VARIANCE, RELIABILITY_SHAPE, RELIABILITY_RATE),
    quantities=(WEIGHT, Quantity("reliability", (CUE,), "Reliability (ρ)", "positive")),
    check=lambda parameters, trials: refuse_negative_cues("competitive-combination", trials),
)


def check_belief_network(parameters: Values, trials: Trials) -> None:
    check_binary(trials, "belief-network", exclusive=False)
    if (stimuli := trials.sizes.cues + trials.sizes.outcomes) > MAX_STIMULI:
        raise InputError(
            f"the belief-network model must search among networks, so it takes up to {MAX_STIMULI} cues and outcomes "
            f"in all, not {stimuli}. Use fewer, or the clustering model"
        )


BELIEF_NETWORK = Model(
    name="belief-network",
    summary="Latent causes turn cues and outcomes on, in a network that is itself unknown",
    citation="Courville et al., 2004",
    declaration=network.belief_network,
    parameters=(network.CAUSE_ODDS, network.LINK_ODDS, network.WEIGHT_SD, network.BIAS_MEAN, network.MOST_CAUSES),
    quantities=(CAUSES,),
    multimodal=True,
    check=check_belief_network,
)
