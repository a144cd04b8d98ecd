"""A sigmoid belief network with latent causes (Courville, Daw, Gordon & Touretzky, 2004).

Cues and outcomes are alike: stimuli s_j, which causes h_k turn on. Several causes can be active on a trial.

    h_k ~ Bernoulli(σ(a_k))        s_j ~ Bernoulli(σ(b_j + Σ_k h_k w_kj))

The network itself is unknown, and the prior strongly prefers a small one. With C causes, and l links from a cause:

    P(C) ∝ c^C        P(l) ∝ r^l        w_kj ~ Normal(0, sd 3) on a link, and 0 elsewhere

The defaults are second-hand: they come from a third party's program, and were not checked against the paper.

The prediction is P(outcome | cues) in each network, averaged over the posterior. A trial's cues say which causes are
active, but they count as evidence about the network only with that trial's feedback.
"""

from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro.distributions import Bernoulli, Categorical, Distribution, MixtureSameFamily, Normal, constraints
from scipy.special import comb

from cuewise.generative.parameters import Parameter
from cuewise.generative.trials import Array, Trials

CAUSE_ODDS = Parameter("cause_odds", 1e-3, "c, the prior odds on one more cause", "[1e-9, 1]", (1e-4, 1), scale="log")
LINK_ODDS = Parameter("link_odds", 1e-3, "r, the prior odds on one more link", "[1e-9, 1]", (1e-4, 1), scale="log")
WEIGHT_SD = Parameter("weight_sd", 3.0, "of the prior on each w and a", "[0.01, 100]", (1, 10), scale="log")
BIAS_MEAN = Parameter("bias_mean", -15.0, "of the prior on b, whose sd is 1", "[-30, 30]", (-20, 0), scale="linear")
MOST_CAUSES = Parameter("most_causes", 5, "the largest C", "[1, 7]", static=True)


def belief_network(
    trials: Trials,
    cause_odds: Array = CAUSE_ODDS.default,
    link_odds: Array = LINK_ODDS.default,
    weight_sd: Array = WEIGHT_SD.default,
    bias_mean: Array = BIAS_MEAN.default,
    most_causes: int = int(MOST_CAUSES.default),
) -> None:
    cues, outcomes, length = trials.sizes
    stimuli = cues + outcomes

    # The network.
    causes = numpyro.sample("causes", Categorical(logits=jnp.arange(most_causes + 1) * jnp.log(cause_odds)))
    with numpyro.plate("possible causes", most_causes):
        linked = numpyro.sample("linked", Links(link_odds, stimuli))
        strength = numpyro.sample("strength", Normal(0, weight_sd).expand([stimuli]).to_event(1))
        cause_bias = numpyro.sample("cause_bias", Normal(0, weight_sd))
    with numpyro.plate("stimuli", stimuli):
        bias = numpyro.sample("bias", Normal(bias_mean, 1))
    weight = (jnp.arange(most_causes) < causes)[:, None] * linked * strength

    # Every set of active causes, its probability, and what it does to the stimuli.
    sets = np.array(list(product((0, 1), repeat=most_causes)))
    log_chance = Bernoulli(logits=cause_bias).log_prob(sets).sum(1)
    on_cues, on_outcomes = jnp.split(bias + sets @ weight, [cues], 1)
    cues_given_set = Bernoulli(logits=on_cues).to_event(1)

    # A trial, as P(cues) · P(active | cues) · P(outcomes | active).
    with numpyro.plate("trials", length):
        seen = MixtureSameFamily(Categorical(logits=log_chance), cues_given_set).mask(trials.feedback.any(1))
        numpyro.sample("cue", seen, obs=trials.cues, infer={"informs_prediction": False})
        given_cues = Categorical(logits=log_chance + cues_given_set.log_prob(trials.cues[:, None]))
        numpyro.deterministic("prediction", given_cues.probs @ jax.nn.sigmoid(on_outcomes))
        active = numpyro.sample("active", given_cues)
        came = Bernoulli(logits=on_outcomes[active]).mask(trials.feedback).to_event(1)
        numpyro.sample("outcome", came, obs=trials.outcomes)


class Links(Distribution):
    """Which stimuli a cause is linked to. Their number l has P(l) ∝ odds^l, and any l of them are equally likely."""

    pytree_data_fields = ("odds",)
    support = constraints.independent(constraints.boolean, 1)

    def __init__(self, odds: Array, stimuli: int) -> None:
        self.odds = odds
        super().__init__(event_shape=(stimuli,))

    @property
    def _number(self) -> Distribution:
        return Categorical(logits=jnp.arange(self.event_shape[0] + 1) * jnp.log(self.odds), validate_args=False)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        for_number, for_places = jax.random.split(key)
        places = jax.random.uniform(for_places, self.shape(sample_shape)).argsort(-1)
        return 1 * (places < self._number.sample(for_number, sample_shape)[..., None])

    def log_prob(self, value: Array) -> Array:
        (stimuli,) = self.event_shape
        number = value.sum(-1)
        return self._number.log_prob(number) - jnp.log(comb(stimuli, np.arange(stimuli + 1)))[number]
