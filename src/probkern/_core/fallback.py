"""Passes the names that a module lacks on to its namesake in SciPy."""

from importlib import import_module
from typing import Any


def from_scipy(area: str, name: str) -> Any:
    if not name.startswith("_") and hasattr(module := import_module(f"scipy.{area}"), name):
        return getattr(module, name)
    raise AttributeError(f"Neither probkern.{area} nor scipy.{area} has an attribute {name!r}.")
