"""The noisy-OR model: its exact learner, and its posterior by enumeration."""
