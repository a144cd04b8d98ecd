"""A mode that the search finds stands for all its mirror images, whether the model or the design makes them."""

from itertools import permutations

import numpy as np
import numpyro
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpyro import distributions as dist
from scipy import stats
from sequences import written

from cuewise import InputError
from cuewise.extending import Model, Trials, observe
from cuewise.inference.declared.marginal import LinearOut
from cuewise.inference.jax_helpers import float64
from cuewise.inference.reference.general import mirror_images
from cuewise.inference.reference.general.density import LABELS_APART, Density
from cuewise.inference.reference.general.jumps import Mixture
from cuewise.inference.reference.general.mirror_images import MirrorImages
from cuewise.inference.reference.general.symmetries import renamings, symmetries
from cuewise.inference.reference.kernel import Problem

pytestmark = pytest.mark.optimised(False)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.booleans(), min_size=6, max_size=6), min_size=1, max_size=4))
def test_the_renamings_make_every_order_that_keeps_the_trials_and_no_other(rows):
    table = 1.0 * np.array(rows)
    taught = np.ones((len(table), 2), bool)
    orders = [(*cues, *outcomes) for cues in permutations(range(4)) for outcomes in permutations((4, 5))]
    expected = {order for order in orders if sorted(table[:, order].tolist()) == sorted(table.tolist())}
    found = renamings(Trials(table[:, :4], table[:, 4:], taught, taught))
    made = {orders[0]}
    while new := {tuple(np.array(order)[each]) for order in made for each in found} - made:
        made |= new
    assert made == expected


def test_the_renamings_of_many_cues_do_not_mix_those_that_differ():
    """Without pruning, this would try every order of 15 cues."""
    trials = written([cue + sign for cue, sign in zip("ABCDEFGHIJKLMNOP", "+-" * 8, strict=True)])
    found = np.array(renamings(trials))
    assert len(found) == 2 * 28 and (found % 2 == np.arange(17) % 2).all()


@float64
def images_of(declaration, trials, peak, sds):
    model = Model(name="switches", declaration=declaration, parameters=())
    density = Density(Problem(model, {}, trials, trials.sizes.trials - 1), LinearOut())
    mode = Mixture(np.ones(1), peak[None], np.diag(sds)[None], 60)
    swaps = symmetries(density, density.prior_draws(np.random.default_rng(0), even=True))
    return MirrorImages(density, [mode], np.zeros(1), np.full(len(peak), 0.5), swaps)


@pytest.mark.parametrize(("odds_on_a", "count"), [(1, 4), (2, 2)])
def test_a_counterbalanced_design_has_the_images_that_the_prior_allows(odds_on_a, count):
    def switches(trials):
        chance = np.array([odds_on_a, 1, 1, 1])[:, None] * np.full((4, 2), 0.01)
        observe(trials, trials.cues @ numpyro.sample("on", dist.Bernoulli(chance)), 0.01)

    peak = LABELS_APART * np.array([[1.0, 0], [0, 0], [0, 1], [0, 0]]).ravel()
    images = images_of(switches, written(["A.B -> I", "C.D -> II", "A -> ?"]), peak, np.ones(8))
    drawn = images.draw(4000, np.random.default_rng(0))
    _, counts = np.unique(np.round(drawn / LABELS_APART) + 0, axis=0, return_counts=True)
    assert len(counts) == count and abs(counts / 4000 - 1 / count).max() < 4 * 0.5 / 4000**0.5


def test_five_parts_have_120_images_and_the_density_of_their_draws_is_the_mode_s(monkeypatch):
    def parts(trials):
        with numpyro.plate("parts", 5):
            kind = numpyro.sample("kind", dist.Categorical(np.full(5, 0.2)))
            size = numpyro.sample("size", dist.Normal())
        observe(trials, trials.cues * (kind @ size), 1.0)

    peak, sds = np.r_[LABELS_APART * np.arange(5), np.arange(5)], np.r_[np.ones(5), np.arange(1, 6)]
    images = images_of(parts, written(["A+", "A?"]), peak, sds)
    drawn = images.draw(4000, np.random.default_rng(0))
    order = drawn[:, :5].argsort(1)
    assert len(np.unique(order, axis=0)) == 120
    by_kind = np.take_along_axis(drawn, np.c_[order, 5 + order], 1)
    np.testing.assert_allclose(by_kind.std(0), sds * (60 / 58) ** 0.5, rtol=0.05)
    assert np.ptp(images.log(drawn) - stats.multivariate_t(peak, np.diag(sds**2), 60).logpdf(by_kind)) < 1e-9

    monkeypatch.setattr(mirror_images, "MOST", 119)
    with pytest.raises(InputError, match="over 119 mirror images"):
        images_of(parts, written(["A+", "A?"]), peak, sds)
