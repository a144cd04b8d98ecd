"""`simulate` and `compare`."""
