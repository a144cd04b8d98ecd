"""The posterior of noisy-OR: `model.py` joins each declaration to the samplers beside it."""
