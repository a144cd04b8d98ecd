"""The attention network, with its Gibbs sampler and its enumeration."""

from cuewise.generative.models.attention_network import (
    HIDDEN_VALUES,
    OUTPUT_PRIOR_MEAN,
    OUTPUT_VALUES,
    attention_network,
    output_nodes,
)
from cuewise.generative.models.outcome_coding import OUTCOME_CODING
from cuewise.generative.parameters import Values
from cuewise.generative.trials import Trials
from cuewise.inference.attention_network.enumeration import ENUMERATION
from cuewise.inference.attention_network.mcmc import NODE_GIBBS
from cuewise.inference.input_checks import check_binary
from cuewise.inference.model import Model
from cuewise.inference.quantities import CUE, OUTCOME, Axis, Quantity

HIDDEN = Axis("hidden", lambda schedule: schedule.cues)

HIDDEN_WEIGHT = Quantity(
    "hidden_weight",
    (HIDDEN, CUE, Axis("hidden_weight_value", lambda schedule: HIDDEN_VALUES.tolist())),
    "Belief in each value of a hidden weight",
    "probability",
    view="final",
)
OUTPUT_WEIGHT = Quantity(
    "output_weight",
    (HIDDEN, OUTCOME, Axis("output_weight_value", lambda schedule: OUTPUT_VALUES.tolist())),
    "Belief in each value of an output weight",
    "probability",
    view="final",
)
ATTENTION = Quantity("attention", (CUE,), "Attention (hidden activation)", view="raster")


def check(parameters: Values, trials: Trials) -> None:
    outcomes = trials.sizes.outcomes
    check_binary(trials, "attention-network", output_nodes(outcomes, parameters["outcome_coding"]) < outcomes)


ATTENTION_NETWORK = Model(
    name="attention-network",
    summary="Cues excite and inhibit attention nodes, which predict the outcome (Kruschke, 2006)",
    declaration=attention_network,
    parameters=(OUTPUT_PRIOR_MEAN, OUTCOME_CODING),
    quantities=(HIDDEN_WEIGHT, OUTPUT_WEIGHT, ATTENTION),
    samplers=(NODE_GIBBS, ENUMERATION),
    continuous=False,
    check=check,
)
