"""`map` and `adequacy`."""
