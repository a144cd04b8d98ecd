"""The general reference, for any continuous declaration. Start with `witnesses.py`."""
