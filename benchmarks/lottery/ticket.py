"""The random choices of one case, and the record of them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from harness import OURS, jax, torch

MOST_ROWS, MOST_LISTED = 10_000_000, 200_000
CALLS = {}


def call(function):
    """Enter a function of a `Ticket` that returns a `Race`. Its module is its area."""
    CALLS.setdefault(function.__module__, []).append(function)
    return function


class Race(NamedTuple):
    contenders: dict[str, Callable]  # functions of the `inputs`
    inputs: tuple = ()
    tolerance: float | None = 1e-6  # of the peers' results; None where they differ by design


class Ticket:
    def __init__(self, seed, number):
        self.rng, self.notes, self.is_single = np.random.default_rng([seed, number]), [], False

    def pick(self, *options, note="{}"):
        chosen = options[self.rng.integers(len(options))]
        self.notes += [note.format(getattr(chosen, "__name__", chosen))] * bool(note)
        return chosen

    def flag(self, note, chance=0.5):
        is_set = bool(self.rng.random() < chance)
        self.notes += [note] * is_set
        return is_set

    def count(self, note, least, most):
        """Evenly spread in the log."""
        value = int(np.exp(self.rng.uniform(np.log(least), np.log(max(least, most) + 1))))
        self.notes.append(note.format(value))
        return value

    def rows(self, nanoseconds_each, least=1):
        """As many as the slowest peer gets through in about half a second."""
        return self.count("{} rows", least, min(MOST_ROWS, 5e8 / nanoseconds_each))

    def typed(self, values, integers=True):
        dtype = self.pick(*["float64", "float32"] * 2, *["int64", "int32"] * integers)
        self.is_single = dtype == "float32"
        return (np.ceil(values) if "int" in dtype else values).astype(dtype)

    def held(self, array):
        """In one of the layouts and containers that callers use."""
        how = self.pick("C", "C", "Fortran", "strided", "pandas", "Polars", *["list"] * (array.size <= MOST_LISTED))
        if how == "strided":
            return np.repeat(array, 2, axis=-1)[..., ::2]
        if how == "pandas":
            return (pd.Series if array.ndim == 1 else pd.DataFrame)(array)
        if how == "Polars":
            return pl.Series(array) if array.ndim == 1 else pl.from_numpy(array, orient="row")
        self.is_single &= how != "list"
        return array.tolist() if how == "list" else np.asarray(array, order=how[0])


def in_numpy(function):
    return lambda X, *others: function(np.asarray(X), *others)


def array_libraries(X, function):
    """function(library's nn-like module, X) in JAX and PyTorch, for float arrays that they need not convert."""
    if not (type(X) is np.ndarray and X.dtype.kind == "f" and X.flags.c_contiguous):
        return {}
    compiled, on_device, tensor = (
        jax().jit(lambda X: function(jax().nn, X)),
        jax().numpy.asarray(X),
        torch().from_numpy(X),
    )
    return {"JAX": lambda _: compiled(on_device).block_until_ready(), "PyTorch": lambda _: function(torch(), tensor)}


def mirrored(ours, theirs, name, use):
    """The same code on two libraries."""
    return {OURS: use(ours), name: use(theirs)}
