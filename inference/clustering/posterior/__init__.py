"""The posterior of clustering: `model.py` joins each declaration to the samplers beside it."""
