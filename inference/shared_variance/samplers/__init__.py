"""The shared-variance posterior, by MCMC (`gibbs.py`) and by quadrature."""
