"""The papers' NumPyro models, each bound to its parameters, its quantities and its own samplers."""
