"""Learners against people: fitting, comparing the fits, and checking that they can be believed."""
