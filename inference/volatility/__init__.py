"""Weights whose volatility drifts: the volatile Kalman filter, and the posterior of its model."""
