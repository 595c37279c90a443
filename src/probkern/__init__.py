"""Probability kernels for high-throughput batch scoring."""

from importlib import import_module
from types import ModuleType

from probkern._core.config import show_config
from probkern._core.threads import get_num_threads, set_num_threads

__version__ = "0.1.0"
__all__ = ["get_num_threads", "set_num_threads", "show_config"]

_AREAS = ("bayesnet", "cluster", "exceptions", "hmm", "markov", "mcmc", "mixture", "regression", "special", "stats")


def __getattr__(name: str) -> ModuleType:
    if name in _AREAS:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
