import jax
import numpy as np
from scipy import stats

from cuewise.inference.jax_helpers import ANY_KEY, float64
from cuewise.inference.seeding import quick_key
from cuewise.inference.shared_variance.parts.gamma_draws import gamma


@float64
def test_the_draws_follow_the_exact_distribution_and_are_independent():
    shapes = np.array([[0.02], [0.5], [1], [3.5], [1e4]])
    count = 100_000
    drawn = jax.jit(gamma, static_argnums=2)(quick_key(ANY_KEY), shapes, (len(shapes), count))
    uniform = stats.gamma.cdf(drawn, shapes)
    assert stats.kstest(uniform, "uniform", axis=1).pvalue.min() > 0.001
    correlations = np.corrcoef(uniform)[np.triu_indices(len(shapes), 1)]
    assert abs(correlations).max() < 4 / np.sqrt(count)
