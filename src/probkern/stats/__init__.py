"""Distributions under scipy.stats's names. Any other name is SciPy's own."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from probkern._core.fallback import from_scipy

if TYPE_CHECKING:
    from probkern.stats._covariance import Covariance
    from probkern.stats._multivariate_normal import multivariate_normal

__all__ = ["Covariance", "multivariate_normal"]


def __getattr__(name: str) -> Any:
    """Each of our names lives in a module of its own, which loads on first use."""
    if name not in __all__:
        return from_scipy("stats", name)
    value = globals()[name] = getattr(import_module(f"{__name__}._{name.lower()}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
