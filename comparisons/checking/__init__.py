"""`check` and `calibrate`."""
