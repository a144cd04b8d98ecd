"""The posterior of volatile regression: `model.py` joins each declaration to the samplers beside it."""
