"""Observed values of a normal vector, and the conditional means that they lead to."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._affine import Affine
from probkern._core._rows import Rows, plain_rows
from probkern._core.frames import is_frame
from probkern._core.intake import as_rows, real_array
from probkern._core.types import Array, Floats


class Observations:
    """Vectors of `width` values, along the last axis. Where the width is 1, that axis may be left out."""

    def __init__(self, values: ArrayLike, name: str, width: int) -> None:
        self._values, self.name = values, name
        rows = plain_rows(values) or (as_rows(values, name) if is_frame(values) else None)
        if rows is not None:
            shape: tuple[int, ...] = (rows.n_rows, rows.n_features)
        else:
            array = real_array(values, name)
            shape = (*array.shape, 1) if width == 1 and array.ndim < 2 and array.shape != (1,) else array.shape
        if shape[-1:] != (width,):
            raise ValueError(f"{name} has shape {shape}, but its last axis must hold the {width} observed values.")
        self.rows, self.shape = rows or Rows(array.reshape(-1, width)), shape

    def array(self) -> Array:
        return real_array(self._values, self.name).reshape(self.shape)

    def void_impossible(self, means: Floats, source: Any) -> None:
        """Set to NaN the means of rows that lie off the support of `source`, a frozen normal."""
        if not source._is_regular:
            points = self.array()
            means[np.broadcast_to(source._is_off_support(points, source._quadratic(points, 8)), means.shape[:-1])] = (
                np.nan
            )


class Line:
    """start + gain (values - expected), for stacks of each. A row that is not finite gives NaN."""

    def __init__(self, start: Floats, gain: Floats, expected: Floats) -> None:
        self.start, self.gain, self.expected = start, gain, expected
        is_one = start.ndim == expected.ndim == 1 and gain.ndim == 2
        self._map = Affine(gain, start, expected, 8) if is_one else None

    def __call__(self, seen: Observations) -> Floats:
        if self._map is not None:
            means = self._map.scores(seen.rows, None, False, True)
            return means if len(seen.shape) == 2 else means.reshape(*seen.shape[:-1], len(self.start))
        stack = np.broadcast_shapes(self.start.shape[:-1], self.expected.shape[:-1], self.gain.shape[:-2])
        try:
            np.broadcast_shapes(seen.shape[:-1], stack)
        except ValueError:
            raise ValueError(
                f"{seen.name} has shape {seen.shape}, whose rows do not broadcast against the stack {stack}. "
                f"For every row under every member, pass {seen.name}[:, None]."
            ) from None
        values = seen.array()
        surprise = np.where(np.isfinite(values), values, np.nan) - self.expected
        return np.asarray(self.start + np.einsum("...ij,...j->...i", self.gain, surprise))
