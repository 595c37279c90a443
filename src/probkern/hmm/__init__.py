"""Hidden Markov models under hmmlearn's names."""

from probkern.hmm._discrete import CategoricalHMM, MultinomialHMM, PoissonHMM
from probkern.hmm._gaussian import GMMHMM, GaussianHMM
from probkern.hmm._precomputed import PrecomputedHMM

__all__ = ["GMMHMM", "CategoricalHMM", "GaussianHMM", "MultinomialHMM", "PoissonHMM", "PrecomputedHMM"]
