"""Probability kernels for high-throughput batch scoring."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from probkern._core.config import show_config
from probkern._core.threads import get_num_threads, set_num_threads

if TYPE_CHECKING:
    from probkern import bayesnet as bayesnet
    from probkern import cluster as cluster
    from probkern import exceptions as exceptions
    from probkern import hmm as hmm
    from probkern import markov as markov
    from probkern import mcmc as mcmc
    from probkern import mixture as mixture
    from probkern import plot as plot
    from probkern import regression as regression
    from probkern import special as special
    from probkern import stats as stats
    from probkern._files import convert, load, save

__version__ = "0.1.0"
__all__ = ["convert", "get_num_threads", "load", "save", "set_num_threads", "show_config"]

_AREAS = "bayesnet cluster exceptions hmm markov mcmc mixture plot regression special stats"

if not TYPE_CHECKING:  # or a checker would accept any name

    def __getattr__(name: str) -> Any:
        if name in _AREAS.split():
            return import_module(f"{__name__}.{name}")
        if name in __all__:
            return getattr(import_module(f"{__name__}._files"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
