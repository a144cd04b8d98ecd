"""Latent causes with time: the model, and its authors' learner."""
