"""The hierarchical fit: its model, its sampling and its cross-validation."""
