"""Probability kernels for high-throughput batch scoring."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from probkern._core.config import show_config
from probkern._core.threads import get_num_threads, set_num_threads

if TYPE_CHECKING:
    from probkern._files import convert, load, save

__version__ = "0.1.0"
__all__ = ["convert", "get_num_threads", "load", "save", "set_num_threads", "show_config"]

_AREAS = (
    "bayesnet",
    "cluster",
    "exceptions",
    "hmm",
    "markov",
    "mcmc",
    "mixture",
    "plot",
    "regression",
    "special",
    "stats",
)


def __getattr__(name: str) -> Any:
    if name in _AREAS:
        return import_module(f"{__name__}.{name}")
    if name in __all__:
        return getattr(import_module(f"{__name__}._files"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
