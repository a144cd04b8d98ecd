"""Noticing when JAX compiles."""

from contextlib import contextmanager

import jax


@contextmanager
def compilations():
    """Count programs as they are lowered, which precedes any look-up in the cache on disk."""
    seen = []

    def listen(event, duration, **details):
        if event.endswith("jaxpr_to_mlir_module_duration"):
            seen.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield seen
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
