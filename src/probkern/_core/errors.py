"""Exceptions that scikit-learn's own handlers recognise, without importing it, and where messages point."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, SupportsIndex

from probkern._core.progress import clear_bar

_PACKAGE_ROOT = os.path.dirname(os.path.dirname(__file__)) + os.sep
_first_row: ContextVar[int | None] = ContextVar("first_row", default=None)


class NotFittedError(ValueError, AttributeError):
    """A model was used before it had parameters."""


class ConvergenceWarning(UserWarning):
    """A fit stopped early, or ended on a degenerate model."""


class DataConversionWarning(UserWarning):
    """An argument was reshaped."""


def compatible[E: Exception](ours: type[E]) -> type[E]:
    """`ours`, or a subclass that is also scikit-learn's namesake. No one can catch that before it is loaded."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), ours.__name__, None)
    base: type = ours
    return ours if theirs is None else _joined(base, theirs)


@cache
def _joined(ours: type, theirs: type) -> Any:
    def reduce(error: Exception) -> tuple[Any, ...]:
        return _rebuild, (ours, error.args)

    return type(ours.__name__, (ours, theirs), {"__module__": ours.__module__, "__reduce__": reduce})


def _rebuild[E: Exception](ours: type[E], args: tuple[Any, ...]) -> E:
    return compatible(ours)(*args)


def warn(message: str, category: type[Warning] = ConvergenceWarning) -> None:
    """Warn at the line that called into probkern."""
    level, frame = 1, sys._getframe()
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE_ROOT):
        level, frame = level + 1, frame.f_back
    clear_bar()
    warnings.warn(message, compatible(category), stacklevel=level)


@contextmanager
def counting_from(row: int) -> Iterator[None]:
    """For work on a block of a larger table, so that messages name the caller's rows."""
    token = _first_row.set(row_number(row))
    try:
        yield
    finally:
        _first_row.reset(token)


def row_number(row: SupportsIndex) -> int:
    return int(row) + (_first_row.get() or 0)


def is_in_block() -> bool:
    return _first_row.get() is not None
