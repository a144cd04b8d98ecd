"""What a learner, or a model's posterior, chooses in the runs of a design. Nothing here knows of claims."""
