"""A distribution prints as the call that makes it."""

from typing import Any

import numpy as np

from probkern._core.shards import is_lazy


def call_text(name: str, /, *args: Any, **kwds: Any) -> str:
    parts = [*map(_text, args), *(f"{key}={_text(value)}" for key, value in kwds.items())]
    return f"{name}({', '.join(parts)})"


def distribution_text(dist: Any) -> str:
    """SciPy's frozen distributions print as an address, but most know their call."""
    return call_text(dist.dist.name, *dist.args, **dist.kwds) if hasattr(dist, "kwds") else repr(dist)


def _text(value: Any) -> str:
    if value is None or np.isscalar(value):
        return str(value)
    if is_lazy(value):
        return f"<Dask {type(value).__name__}>"
    if hasattr(value, "rvs"):
        return distribution_text(value)
    return " ".join(np.array2string(np.asarray(value), separator=", ", threshold=16).split())
