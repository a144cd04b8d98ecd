"""The clustering model: Anderson's rational learner, a particle filter, and its samplers."""
