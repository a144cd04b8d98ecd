"""The posterior of shared variance: `model.py` joins each declaration to the samplers beside it."""
