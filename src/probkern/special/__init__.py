"""Special functions under scipy.special's names. Any other name is SciPy's own."""

from typing import Any

from probkern._core.fallback import from_scipy
from probkern.special._log_domain import log_softmax, logsumexp, softmax

__all__ = ["log_softmax", "logsumexp", "softmax"]


def __getattr__(name: str) -> Any:
    return from_scipy("special", name)
