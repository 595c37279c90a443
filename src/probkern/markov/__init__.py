"""Markov chains on finitely many labelled states."""

from probkern.markov._chain import MarkovChain

__all__ = ["MarkovChain"]
