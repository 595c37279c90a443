"""Markov chain Monte Carlo: samplers, their targets, and diagnostics."""

from probkern.mcmc._diagnostics import ess, mcse, rhat
from probkern.mcmc._gibbs import gibbs
from probkern.mcmc._gibbs_mixture import BayesianGaussianMixture
from probkern.mcmc._glm import GLM
from probkern.mcmc._samplers import hmc, metropolis, nuts
from probkern.mcmc._trace import Trace

__all__ = ["GLM", "BayesianGaussianMixture", "Trace", "ess", "gibbs", "hmc", "mcse", "metropolis", "nuts", "rhat"]
