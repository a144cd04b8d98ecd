"""The command line's per-user cache, of compiled code and unfinished work. The library changes no setting of JAX."""

import os
import warnings
from pathlib import Path

from platformdirs import user_cache_path

from cuewise.comparisons.reports.output_folder import make_private


def cache_folder(name: str) -> Path | None:
    """A folder in the user's cache; None if it cannot be written."""
    folder = user_cache_path("cuewise") / name
    try:
        make_private(folder)
    except OSError:
        return None
    return folder


def use_compilation_cache() -> None:
    """Turn on JAX's persistent cache, unless the user has set one up, or it cannot be written."""
    import jax  # `--help` should not wait for it

    if "JAX_COMPILATION_CACHE_DIR" not in os.environ and (folder := cache_folder("compiled")):
        # A damaged entry or a full disk only costs a compilation.
        warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
