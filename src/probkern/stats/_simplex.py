"""Vectors of probabilities along a last axis, given as such or as logits."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.intake import real_array
from probkern._core.types import Array, Floats
from probkern.special import log_softmax, logsumexp, softmax
from probkern.stats._classes import pick

NEEDS = "p >= 0 that sums to 1 along its last axis, or logits with a finite maximum"
SUM_TOLERANCES = {2: 1e-2, 4: 1e-5, 8: 1e-8}  # by the size of the floats


def sum_tolerance(array: Array) -> float:
    """How far from 1 rounding can take a sum. Anything farther is invalid, and is never rescaled."""
    return SUM_TOLERANCES[min(array.itemsize, 8)] if array.dtype.kind == "f" else 0


def padded(table: Floats, below: float, above: float) -> Floats:
    """As `look_up` reads it."""
    return np.concatenate(([below], table, [above, np.nan]))


class Probabilities:
    """`values` is (..., n_classes): probabilities, or if `are_logits`, their logs up to a constant."""

    def __init__(self, values: ArrayLike, are_logits: bool) -> None:
        self.values, self.are_logits = real_array(values, "logits" if are_logits else "p"), are_logits
        if self.values.ndim == 0 or self.values.shape[-1] == 0:
            raise ValueError(f"{'logits' if are_logits else 'p'} must have a last axis with one entry per class.")
        self.stack: tuple[int, ...] = self.values.shape[:-1]
        self.n_classes: int = self.values.shape[-1]

    @classmethod
    def either(cls, p: ArrayLike | None, logits: ArrayLike | None) -> Probabilities:
        if p is not None and logits is None:
            return cls(p, are_logits=False)
        if logits is not None and p is None:
            return cls(logits, are_logits=True)
        raise TypeError("Give either p or logits.")

    @cached_property
    def p(self) -> Floats:
        if self.are_logits:
            return np.asarray(softmax(np.asarray(self.values, dtype=np.float64), axis=-1))
        return np.asarray(self.values, dtype=np.float64)

    @cached_property
    def log_p(self) -> Floats:
        if self.are_logits:
            return np.asarray(log_softmax(np.asarray(self.values, dtype=np.float64), axis=-1))
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(self.p)

    @cached_property
    def valid(self) -> Array:
        """Of the shape of the stack."""
        if self.are_logits:
            return np.asarray(np.isfinite(logsumexp(self.values, axis=-1)))
        return np.asarray(~np.isnan(pick(self.p, np.zeros(()), 0, 0, False, sum_tolerance(self.values))))

    @cached_property
    def are_all_valid(self) -> bool:
        return bool(self.valid.all() if self.stack else self.valid)

    @cached_property
    def padded_tables(self) -> tuple[Floats, ...]:
        """The masses and their logs, as `look_up` reads them. None of either unless this is one valid vector."""
        if self.stack or not self.are_all_valid:
            return ()
        return padded(self.p, 0, 0), padded(self.log_p, -np.inf, -np.inf)

    def or_nan(self, result: Any, trailing: int = 0) -> Any:
        """`result`, whose last `trailing` axes are classes, with NaN for each invalid member."""
        if self.are_all_valid:
            return result
        return np.where(self.valid.reshape(self.stack + (1,) * trailing), result, np.nan)
