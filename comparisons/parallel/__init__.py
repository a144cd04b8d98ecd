"""Splitting long work into tasks that can be resumed, or sent to a cluster."""
