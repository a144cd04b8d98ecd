"""Mechanistic learners from the literature. They approximate no stated posterior, so they have no model."""
