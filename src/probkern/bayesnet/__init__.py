"""Discrete Bayesian networks, with exact inference on many rows of evidence at once."""
