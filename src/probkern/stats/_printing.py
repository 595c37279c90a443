"""A distribution prints as the call that makes it."""

from typing import Any

import numpy as np


def call_text(name: str, /, *args: Any, **kwds: Any) -> str:
    parts = [*map(_text, args), *(f"{key}={_text(value)}" for key, value in kwds.items())]
    return f"{name}({', '.join(parts)})"


def _text(value: Any) -> str:
    if value is None or np.isscalar(value):
        return str(value)
    return " ".join(np.array2string(np.asarray(value), separator=", ", threshold=16).split())
