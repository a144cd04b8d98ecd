"""Random numbers in compiled code. JAX's default generator takes seconds to compile, and Philox a quarter as long."""

from collections.abc import Callable

import jax
from numpyro import handlers
from numpyro.distributions import MixtureGeneral, MixtureSameFamily
from numpyro.primitives import Messenger

from cuewise.generative.trials import Array
from cuewise.inference.rewriting import Site, layers


def quick_key(key: Array) -> Array:
    """The same key for the Philox generator."""
    return jax.random.wrap_key_data(jax.random.key_data(key), impl="philox4x32")


def seeded(function: Callable, key: Array) -> Callable:
    """NumPyro's `seed`, with Philox for every draw that is sure to take it."""
    return _DefaultGenerator(handlers.seed(function, quick_key(key)))


class _DefaultGenerator(Messenger):
    """JAX draws a Poisson count only with its default generator. So that serves counts, and all the user's own code."""

    def process_message(self, site: Site) -> None:
        if (key := site.get("kwargs", {}).get("rng_key")) is not None:
            site["kwargs"]["rng_key"] = key_for(site, key)


def key_for(site: Site, key: Array) -> Array:
    """A Philox key as it is, if the site takes one, and otherwise for the default generator."""
    return key if _takes_philox(site) else jax.random.wrap_key_data(jax.random.key_data(key), impl="threefry2x32")


def _takes_philox(site: Site) -> bool:
    if site["type"] != "sample":
        return False
    parts = list(layers(site["fn"]))
    if any(type(each).__module__.partition(".")[0] not in ("numpyro", "cuewise") for each in parts):
        return False
    if isinstance(parts[-1], MixtureSameFamily | MixtureGeneral):  # whose components might be anything
        return False
    support = parts[-1].support
    is_count = support.is_discrete and hasattr(support, "lower_bound") and not hasattr(support, "upper_bound")
    return not is_count
