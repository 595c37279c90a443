"""Markov chain Monte Carlo: samplers, their targets, and diagnostics."""
from probkern.mcmc._samplers import *
