"""Strict JSON, of bounded size and depth."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

MOST_BYTES = 2**26
MOST_DEPTH = 100
TOO_DEEP = f"it is nested deeper than the limit of {MOST_DEPTH} levels."
STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # up or down by one, as int8
NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))


def render(document: Any) -> bytes:
    return json.dumps(document, allow_nan=False).encode()


def parse(text: bytes) -> Any:
    if len(text) > MOST_BYTES:
        raise ValueError(f"its JSON is larger than the limit of {MOST_BYTES:,} bytes.")
    if _depth(text) > MOST_DEPTH:  # the parser recurses
        raise ValueError(TOO_DEEP)
    try:
        return json.loads(text.decode(), parse_constant=_finite, parse_float=_finite)
    except ValueError as error:
        raise ValueError(f"its JSON is not valid ({error}).") from None


def _depth(text: bytes) -> int:
    outside_strings = text.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2]
    steps = np.frombuffer(b"".join(outside_strings).translate(STEPS, NOT_BRACKETS), np.int8)
    return int(steps.cumsum(dtype=np.int32).max(initial=0))


def _finite(numeral: str) -> float:
    if not math.isfinite(number := float(numeral)):
        raise ValueError(f"{numeral} is not a finite number")
    return number


def plain(value: Any, name: str = "metadata", depth: int = 0) -> Any:
    """The caller's metadata, with lists and Python's numbers in place of NumPy's."""
    if depth > MOST_DEPTH:
        raise ValueError(TOO_DEEP)
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "mM":
        value = value.tolist()
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: plain(each, f"{name}[{key!r}]", depth + 1) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each, name, depth + 1) for each in value]
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise ValueError(
        f"{name} must be JSON: None, booleans, finite numbers, strings, lists, and dicts whose keys are strings. "
        f"It has {value!r}."
    )
