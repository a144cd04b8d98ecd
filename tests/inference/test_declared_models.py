"""The models that are a declaration alone, against algebra and a second program."""

from functools import partial
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from numpyro import handlers
from numpyro.distributions import Normal
from scipy import optimize, stats
from scipy.special import logsumexp, softmax
from sequences import listed, run, written

import cuewise
from cuewise.generative.models.belief_network import Links, belief_network
from cuewise.inference.jax_helpers import float64

pytestmark = [pytest.mark.optimised(False), pytest.mark.filterwarnings("ignore::cuewise.CuewiseWarning")]
close = partial(assert_allclose, rtol=0)

TESTS = ["A?", "X?", "B?", "XB?"]
ANY_LEARNER = {"learner": "particles:belief-network", "parameters": {"particles": 1, "moves": 0}}


MANY = written(["96 A+", "8 B+", "48 AX-", *TESTS], cues=["A", "X", "B"])


def given_network(links, weights, cause_bias, bias):
    """The log prior of its structure, the log likelihood of MANY, and the predictions at the tests."""
    network = {"causes": len(links), "linked": 1 * links, "strength": weights, "cause_bias": cause_bias, "bias": bias}

    def with_active(active):
        given = network | {"active": jnp.full(MANY.sizes.trials, active)}
        sites = handlers.trace(handlers.substitute(belief_network, given)).get_trace(MANY, most_causes=len(links))
        logs = {name: site["fn"].log_prob(site["value"]) for name, site in sites.items() if site["type"] == "sample"}
        structure = logs["causes"] + logs["linked"].sum()
        return structure, logs["cue"] + logs["active"] + logs["outcome"], sites["prediction"]["value"][-4:, 0]

    structure, by_trial, predictions = jax.vmap(with_active)(jnp.arange(2 ** len(links)))
    return structure[0], jax.nn.logsumexp(by_trial, 0).sum(), predictions[0]


@float64
def test_the_likelihood_of_a_given_belief_network():
    weights = np.array([[18.0, 0, 0, 18], [18, 18, 0, -5], [0, 0, 18, 18]])
    found = jax.jit(lambda: given_network(weights != 0, weights, np.array([1.0, -1, -2]), np.full(4, -15.0)))()
    close(found[1], -187.009871, atol=1e-6)
    close(found[2], [0.932113, 0.000763, 0.957374, 0.119220], atol=1e-6)


@float64
def test_links_are_drawn_as_often_as_their_density_says():
    links = Links(0.5, 3)
    patterns = np.array(list(product((0, 1), repeat=3)))
    chances = np.exp(links.log_prob(patterns))
    close(chances, 0.5 ** patterns.sum(1) / [1, 3, 3, 3, 3, 3, 3, 1] / 1.875, atol=1e-12)
    drawn = np.asarray(links.sample(np.array([0, 1], np.uint32), (20_000,)))
    close(np.bincount(drawn @ [4, 2, 1]) / len(drawn), chances, atol=4 * 0.5 / len(drawn) ** 0.5)


@pytest.mark.slow
@pytest.mark.optimised(True)
def test_the_posterior_over_belief_networks_is_that_of_reversible_jumps_and_fails_the_summation_test():
    """That program's values are rough: good to .05, or to .1 for X after 4 trials."""
    expected = {
        0: [0.98, 0.91, 0.98, 0.98, 1.1],
        4: [0.95, 0.9, 0.95, 0.95, 1.3],
        12: [0.96, 0.08, 0.97, 0.97, 2.0],
        48: [0.96, 0.02, 0.97, 0.98, 2.0],
    }
    trials = ["96 A+", "8 B+", *TESTS, "4 AX-", *TESTS, "8 AX-", *TESTS, "36 AX-", *TESTS]  # order is nothing to it
    design = cuewise.parse_design(f"[[stage]]\ntrials = {trials}")
    at = np.flatnonzero(~listed(design).feedback[:, 0]) + 1
    result = cuewise.compare(design, **ANY_LEARNER, order="listed", runs=1, at=at.tolist())
    table = np.array([*expected.values()])
    within = np.where(np.arange(16) == 5, 0.1, 0.05)
    assert result.trusted and (abs(result.choices["batch"] - table[:, :4].ravel()) < within).all(), result.choices
    close(result.beliefs["batch_mean"].dropna()[::4], table[:, 4], atol=0.15)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("weights", "log_mass", "summation"),
    [
        ([[16, 0, 11, 17], [0, 17, 0, -8]], -289.2, 0.02),
        ([[16, 16, 0, 0], [0, -8, 11, 17]], -285.5, 0.98),
        ([[18, 16, -7, 0], [0, -8, 14, 17]], -278.6, 0.98),
    ],
)
@float64
def test_the_inhibitory_network_is_a_minor_mode(weights, log_mass, summation):
    """Prior times evidence, by importance sampling around each network's peak."""
    links = np.not_equal(weights, 0)
    prior = Normal(np.r_[np.zeros(links.sum() + 2), [-15] * 4], np.r_[np.full(links.sum() + 2, 3), [1] * 4])

    def log_joint(values):
        strengths, cause_bias, bias = jnp.split(values, [links.sum(), links.sum() + 2])
        structure, likelihood, tests = given_network(
            links, jnp.zeros(links.shape).at[links].set(strengths), cause_bias, bias
        )
        return structure + likelihood + prior.log_prob(values).sum(), tests[-1]

    def depth(values):
        return -log_joint(values)[0]

    start = np.r_[np.array(weights)[links], 1, -1, [-10] * 4]
    peak = optimize.minimize(jax.jit(jax.value_and_grad(depth)), start, jac=True)
    proposal = stats.multivariate_t(peak.x, peak.hess_inv, df=8, seed=0)
    drawn = proposal.rvs(5000)
    logs, predictions = jax.jit(jax.vmap(log_joint))(drawn)
    logs -= proposal.logpdf(drawn)
    close(logsumexp(logs, b=1 / len(logs)), log_mass, atol=0.2)
    close(softmax(logs) @ predictions, summation, atol=0.01)


def test_what_the_belief_network_cannot_take_is_refused():
    with pytest.raises(cuewise.InputError, match="would miss the modes"):
        cuewise.simulate("highlighting", "posterior:belief-network")
    with pytest.raises(cuewise.InputError, match="up to 10 cues and outcomes in all, not 11"):
        run("particles:belief-network", written(["A.B.C.D.E.F.G.H.J.K -> US"]))


@pytest.mark.slow
def test_with_one_outcome_separate_variance_is_shared_variance():
    trials = written(["A+", "AX+", "B-", "BY-"] * 3 + TESTS)
    separate, shared = (run(f"mean-field:{each}-variance", trials)["prediction"] for each in ("separate", "shared"))
    close(separate, shared, atol=1e-5)


@pytest.mark.slow
def test_competing_cues_are_averaged_and_do_not_add():
    trials = written(["A -> US(1)", "B -> US(2)"] * 5 + ["A?", "B?", "AB?", "- -> ?"])
    a, b, both, nothing = run("mean-field:competitive-combination", trials)["prediction"][-4:, 0]
    assert 0.8 < a < both < b < 2 and nothing == 0
