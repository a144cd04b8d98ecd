"""Shared variance: Algorithm 5 (`derived_attention.py`), a particle filter, and the model's samplers."""
