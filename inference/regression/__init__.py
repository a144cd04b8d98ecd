"""Linear, conjugate and drifting regression: Algorithms 1 to 4, the Kalman filter, and their closed forms."""
