"""Markov chain Monte Carlo: samplers, their targets, and diagnostics."""
