import gc
import os

import jax
import matplotlib
import matplotlib.pyplot as plt
import pytest

matplotlib.use("Agg")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Commands that are run by tests leave the user's own cache alone."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module", autouse=True)
def tidy_up():
    """Thousands of compiled programs in one process would run into the system's limit on memory maps."""
    yield
    plt.close("all")
    jax.clear_caches()
    gc.collect()
