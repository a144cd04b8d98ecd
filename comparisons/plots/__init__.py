"""The figures of `simulate`, `compare` and `map`, and the style of all figures."""
