"""`discriminate`: searching for the design that tells two accounts apart."""
