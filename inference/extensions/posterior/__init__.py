"""The references of the extensions, in NumPy."""
