"""Learners against the published phenomena: at their defaults, anywhere in their ranges, and in their models."""
