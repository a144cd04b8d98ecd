"""Many draws from gamma distributions at once, for the particle filter.

`jax.random.gamma` runs a loop for each draw, which is slow to run and to compile. Here one loop serves all.
"""

import jax
import jax.numpy as jnp

from cuewise.generative.trials import Array


def gamma(key: Array, shape: Array, size: tuple[int, ...]) -> Array:
    """Draws of this `size` from Gamma(shape, 1), by Marsaglia and Tsang's (2000) rejection sampler.

    It needs a shape of 1 or more. So it draws from Gamma(shape + 1), and a factor of U^(1/shape) makes up for that.
    """
    for_attempts, for_factor = jax.random.split(key)
    centre = shape + 1 - 1 / 3

    def attempt(state: tuple[Array, Array]) -> tuple[Array, Array]:
        key, drawn = state
        key, for_normal, for_acceptance = jax.random.split(key, 3)
        normal = jax.random.normal(for_normal, size)
        cube = (1 + normal / jnp.sqrt(9 * centre)) ** 3
        log_ratio = normal**2 / 2 + centre * (1 - cube + jnp.log(cube))
        refused = (cube <= 0) | (jnp.log(jax.random.uniform(for_acceptance, size)) >= log_ratio)
        return key, jnp.where((drawn == 0) & ~refused, centre * cube, drawn)

    _, drawn = jax.lax.while_loop(lambda state: (state[1] == 0).any(), attempt, (for_attempts, jnp.zeros(size)))
    return drawn * jax.random.uniform(for_factor, size) ** (1 / shape)
