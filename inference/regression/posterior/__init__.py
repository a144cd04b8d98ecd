"""The posterior of the regression models: `model.py` joins each declaration to the samplers beside it."""
