"""Discrete Bayesian networks, with exact inference on many rows of evidence at once."""

from probkern.bayesnet._evidence import ImpossibleEvidenceError
from probkern.bayesnet._network import BayesianNetwork, read
from probkern.bayesnet._posterior import Posterior

__all__ = ["BayesianNetwork", "ImpossibleEvidenceError", "Posterior", "read"]
