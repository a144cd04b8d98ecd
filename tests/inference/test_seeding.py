"""The quick generator draws whatever JAX's default does."""

import jax
import numpy as np
import numpyro
import pytest
from numpyro import distributions as dist
from numpyro.contrib.control_flow import scan
from numpyro.distributions.transforms import AffineTransform

from cuewise.inference.jax_helpers import keys
from cuewise.inference.seeding import seeded

COUNTS = dist.Poisson(3).expand([1]).to_event(1)


class Shots(dist.Normal):
    """A user's own distribution, which is continuous but draws a count on the way."""

    def sample(self, key, sample_shape=()):
        return 1.0 * jax.random.poisson(key, self.loc, sample_shape)


@pytest.mark.parametrize(
    "draw",
    [
        lambda: numpyro.sample("x", dist.Normal(3)),
        lambda: numpyro.sample("x", COUNTS.mask(True))[0],
        lambda: numpyro.sample("x", dist.MixtureSameFamily(dist.Categorical(np.ones(2) / 2), COUNTS.expand([2])))[0],
        lambda: numpyro.sample("x", dist.TransformedDistribution(dist.Poisson(2), AffineTransform(1, 1))),
        lambda: numpyro.sample("x", Shots(3.0)),
        lambda: jax.random.poisson(numpyro.prng_key(), 3),
        lambda: scan(lambda _, __: (None, numpyro.sample("x", dist.Poisson(3))), None, None, 1)[1][0],
    ],
    ids=["normal", "count", "mixture", "shifted count", "own distribution", "own key", "scan"],
)
def test_each_kind_of_draw_has_its_mean(draw):
    drawn = np.asarray(jax.jit(jax.vmap(lambda key: seeded(draw, key)()))(keys(np.random.default_rng(0), 1000)))
    assert abs(drawn.mean() - 3) < 4 * drawn.std() / np.sqrt(1000)
