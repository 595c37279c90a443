"""Observed values of a normal vector, and the conditional means that they lead to."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._affine import Affine
from probkern._core._rows import Rows
from probkern._core.frames import is_frame
from probkern._core.intake import as_rows, real_array
from probkern._core.types import Array, Floats


class Observations:
    """Vectors of `width` values, along the last axis. Where the width is 1, that axis may be left out."""

    def __init__(self, values: ArrayLike, name: str, width: int) -> None:
        self._values, self._name = values, name
        if is_frame(values):  # its columns are read where they lie
            self.rows = as_rows(values, name)
            shape: tuple[int, ...] = (self.rows.n_rows, self.rows.n_features)
        else:
            array = real_array(values, name)
            shape = (*array.shape, 1) if width == 1 and array.ndim < 2 and array.shape != (1,) else array.shape
        if shape[-1:] != (width,):
            raise ValueError(f"{name} has shape {shape}, but its last axis must hold the {width} observed values.")
        if not is_frame(values):
            self.rows = Rows(array.reshape(-1, width))
        self.shape = shape

    def array(self) -> Array:
        return real_array(self._values, self._name).reshape(self.shape)

    def shift(self, start: Floats, gain: Floats, expected: Floats) -> Floats:
        """start + gain (values - expected), for stacks of each. A row that is not finite gives NaN."""
        if start.ndim == expected.ndim == 1 and gain.ndim == 2:
            means = Affine(gain, start, expected, 8).scores(self.rows, infinite_as_nan=True)
            return means.reshape(*self.shape[:-1], len(start))
        stack = np.broadcast_shapes(start.shape[:-1], expected.shape[:-1], gain.shape[:-2])
        try:
            np.broadcast_shapes(self.shape[:-1], stack)
        except ValueError:
            raise ValueError(
                f"{self._name} has shape {self.shape}, whose rows do not broadcast against the stack {stack}. "
                f"For every row under every member, pass {self._name}[:, None]."
            ) from None
        values = self.array()
        surprise = np.where(np.isfinite(values), values, np.nan) - expected
        return np.asarray(start + np.einsum("...ij,...j->...i", gain, surprise))

    def void_impossible(self, means: Floats, source: Any) -> None:
        """Set to NaN the means of rows that lie off the support of `source`, a frozen normal."""
        if not source._is_regular:
            points = self.array()
            means[np.broadcast_to(source._is_off_support(points, source._quadratic(points, 8)), means.shape[:-1])] = (
                np.nan
            )
