"""The posterior of the attention network: `model.py` joins each declaration to the samplers beside it."""
