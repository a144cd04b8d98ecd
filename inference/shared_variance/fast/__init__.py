"""Algorithm 5 again, for large batches. It is checked against the readable one before each use."""
