"""Integrating people out of a hierarchical fit, on a likelihood for which the integral is known."""

from types import SimpleNamespace

import arviz as az
import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import logsumexp, ndtri, softmax
from scipy.stats import norm

from cuewise.comparisons.workbench.fitting.hierarchical import group_sampler, integration, laplace, sampling
from cuewise.comparisons.workbench.fitting.hierarchical.model import CENTRE, LOG_SD
from cuewise.comparisons.workbench.fitting.hierarchical.proposal import Mixture
from cuewise.comparisons.workbench.fitting.likelihood import WIDTH

ANYWHERE = Mixture(np.ones(1), np.zeros((1, 2)), np.eye(2)[None])


class TwoPeaks:
    """Stands in for a `Likelihood`. Along each score, a person's is the sum of two normal densities."""

    width = WIDTH

    def __init__(self, people, widths):
        rng = np.random.default_rng(0)
        self.widths = np.array(widths)
        self.peaks = rng.normal(0.3, np.hypot(0.6, widths), (people, len(widths))) + np.reshape([0, 1], (2, 1, 1))
        self.everyone = np.arange(people)
        self.space = SimpleNamespace(free=widths, from_unit=lambda point: ndtri(point).clip(-40, 40))

    def of_sets(self, scores, person):
        return np.logaddexp(*(-(((scores - peak) / self.widths) ** 2) / 2 for peak in self.peaks[:, person]))

    def exact(self, centre, sd):
        """The log-likelihood (..., peak, person, parameter) of groups (..., parameter)."""
        return norm.logpdf(self.peaks, centre[..., None, None, :], np.hypot(sd, self.widths)[..., None, None, :])

    def posterior_means(self):
        """Of the centres, the log sds and each person's scores, and of their squares: (power, row, parameter)."""
        centre, log_sd = np.mgrid[-3:3:0.03, -3:2:0.05].reshape(2, -1, 1)
        logs = self.exact(centre, np.exp(log_sd))
        weight = softmax(logsumexp(logs, 1).sum(1) + norm(*CENTRE).logpdf(centre) + norm(*LOG_SD).logpdf(log_sd), 0)
        variance = 1 / (np.exp(-2 * log_sd) + self.widths**-2)[:, None, None]
        mean = variance * ((centre * np.exp(-2 * log_sd))[:, None, None] + self.peaks / self.widths**2)
        of_people = np.einsum("gk,gaik,pgaik->pik", weight, softmax(logs, 1), [mean, mean**2 + variance])
        of_group = np.einsum("gk,prg->prk", weight, np.array([centre, log_sd])[..., 0] ** [[[1]], [[2]]])
        return np.concatenate([of_group, of_people], 1)


def test_the_errors_are_as_large_as_they_are_said_to_be():
    likelihood, rng = TwoPeaks(1, [0.2, 1.0]), np.random.default_rng(0)
    groups = rng.normal([0.3, 0.3, -0.5, -0.5], 0.2, (20, 4))
    exact = logsumexp(likelihood.exact(groups[:, :2], np.exp(groups[:, 2:])), 1).sum((1, 2))
    repeats = [integration._drawn(likelihood, 0, ANYWHERE, 1024, rng) for _ in range(200)]
    squares = np.array([(each.log_likelihood(groups) - exact).var() for each in repeats])
    claimed = np.array([each.errors(groups)[1] ** 2 for each in repeats])
    assert abs((squares - claimed).mean()) < 3 * (squares - claimed).std() / np.sqrt(200) < claimed.mean() / 3


def test_laplaces_approximation_has_the_right_derivatives():
    nodes = integration._drawn(TwoPeaks(1, [0.2, 1.0]), 0, ANYWHERE, 256, np.random.default_rng(0))
    group = np.array([0.1, -0.4, -0.5, 0.2])
    _, gradient, hessian = laplace._derivatives(nodes, group)
    assert gradient == pytest.approx(approx_fprime(group, lambda at: nodes.log_likelihood(at[None]).item()), abs=1e-5)
    assert hessian == pytest.approx(approx_fprime(group, lambda at: laplace._derivatives(nodes, at)[1]), abs=1e-5)


def assert_is_exact(likelihood, posterior):
    """Within four standard errors: the sampler's, and what the integration admits to."""
    rows = ndtri(posterior.draws.clip(0, 1))
    rows[:, :, 1] = np.log(posterior.draws[:, :, 1])
    admitted = np.r_[0, 0, posterior.personal_error] + posterior.error
    for draws, exact in zip((rows, rows**2), likelihood.posterior_means(), strict=True):
        of_sampler = az.mcse(draws, chain_axis=0, draw_axis=1)
        error = np.hypot(of_sampler, admitted[:, None] * draws.std((0, 1)))
        assert (abs(draws.mean((0, 1)) - exact) < 4 * error).all()


@pytest.mark.slow
@pytest.mark.optimised(False)
@pytest.mark.parametrize("reduced", [sampling.REDUCED, 4], ids=["as usual", "from far too few nodes"])
def test_the_posterior_of_five_parameters_with_many_peaks_is_the_exact_one(monkeypatch, reduced):
    monkeypatch.setattr(sampling, "REDUCED", reduced)
    likelihood = TwoPeaks(6, [0.1, 0.4, 0.6, 1.0, 3.0])
    posterior = sampling.sample(likelihood, 1000, 0)
    assert posterior.converged.all()
    assert_is_exact(likelihood, posterior)


@pytest.mark.slow
@pytest.mark.optimised(False)
def test_it_is_admitted_when_the_sampler_gets_too_few_nodes(monkeypatch):
    monkeypatch.setattr(sampling, "REDUCED", 1)
    monkeypatch.setattr(sampling, "ATTEMPTS", 1)
    monkeypatch.setattr(group_sampler, "CALIBRATION_STEPS", 0)
    posterior = sampling.sample(TwoPeaks(6, [0.5, 1.0]), 200, 0)
    assert posterior.error > integration.MAX_ERROR and not posterior.converged.any()
    assert posterior.personal_error.max() < integration.MAX_PERSONAL_ERROR


def test_a_high_peak_far_outside_the_group_is_found():
    """A few real people have one, in a corner of the search ranges. Here it holds half of the posterior."""
    groups = np.random.default_rng(0).normal([0] * 4 + [-0.3] * 4, 0.03, (64, 8))
    far, width = np.array([3, 3, 2, 2]), 0.5
    height = -norm(0, np.hypot(np.exp(-0.3), width)).logpdf(far).sum()

    class WithACorner(TwoPeaks):
        def of_sets(self, scores, person):
            return np.logaddexp(0, height + norm(far, width).logpdf(scores).sum(1, keepdims=True))

    likelihood, rng = WithACorner(10, [1.0] * 4), np.random.default_rng(0)
    exact = np.logaddexp(0, height + norm(groups[:, :4], np.hypot(np.exp(groups[:, 4:]), width)).logpdf(far).sum(1))
    everyone = [
        integration._drawn(likelihood, each, integration._anyone(groups, rng), 512, rng) for each in likelihood.everyone
    ]
    for size in (*integration.OPENING, 8192):
        everyone = integration._renewed(likelihood, everyone, np.full(10, size), groups, rng)
    assert max((each.log_likelihood(groups) - exact).std() for each in everyone) < exact.std() / 10


def test_refining_meets_its_aim_unless_the_peaks_are_too_many_and_narrow(monkeypatch):
    class Chaotic(TwoPeaks):
        def of_sets(self, scores, person):
            return super().of_sets(scores, person) + 4 * np.sin(1e4 * scores * [[1, 2]]) + 4 * np.sin(3e4 * scores)

    def errors(kind):
        likelihood, rng = kind(4, [0.5, 1.0]), np.random.default_rng(0)
        return integration.Errors.of(*integration.refined(likelihood, *integration.first_nodes(likelihood, rng), rng))

    monkeypatch.setattr(integration, "MAX_NODES", 4096)
    smooth, rough = errors(TwoPeaks), errors(Chaotic)
    assert smooth.total < integration.MAX_ERROR < rough.total
    assert smooth.personal.max() < integration.MAX_PERSONAL_ERROR < rough.personal.min()
