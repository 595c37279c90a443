"""constant - |W (x - mean)|^2 / 2, for points, means and whiteners that broadcast."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from probkern._core._arrays import all_finite, common_shape
from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.types import Array, Floats
from probkern.stats._gaussians import fits_float32, gaussian_scorer

CELLS_PER_BLOCK = 1 << 17
FEW_POINTS = 8  # fewer would leave most lanes idle, so a long stack is better scored as rows


class Quadratic:
    """`mean` is (..., d), `constant` (...), and `whitener` (..., d, d), or (..., d) if diagonal."""

    def __init__(self, mean: Floats, whitener: Floats, constant: Floats, diagonal: bool) -> None:
        self.mean, self.whitener, self.constant, self.diagonal = mean, whitener, constant, diagonal
        self.dim: int = mean.shape[-1]
        self.core = whitener.shape[constant.ndim :]
        self.stack = common_shape(mean.shape[:-1], constant.shape)
        self._scorers: dict[int, Scorer] = {}
        self._plain: Scorer | None = None

    @cached_property
    def undefined(self) -> Array | None:
        """Which members have a NaN, if any."""
        if not (np.isnan(self.mean.min(initial=0)) or np.isnan(self.constant).any()):
            return None
        return np.asarray(np.isnan(self.mean).any(axis=-1) | np.isnan(self.constant))

    def __reduce__(self) -> tuple[Any, ...]:
        return Quadratic, (self.mean, self.whitener, self.constant, self.diagonal)

    def scorer(self, itemsize: int) -> Scorer:
        """One component per member of the stack."""
        if itemsize == 8 and (plain := self.plain_scorer()):
            return plain
        if itemsize not in self._scorers:
            whiteners = self.whitener if self.constant.size == 1 else self._spread(self.whitener, self.core)
            self._scorers[itemsize] = gaussian_scorer(
                self._spread(self.mean, (self.dim,)),
                whiteners.reshape(-1, *self.core),
                self._spread(self.constant, ()),
                self.diagonal,
                itemsize if itemsize == 4 and fits_float32(self.mean, self.whitener) else 8,
            )
        return self._scorers[itemsize]

    def plain_scorer(self) -> Scorer | None:
        """In float64, unless this is a stack or is not finite."""
        if self.stack:
            return None
        if self._plain is None and all_finite(self.mean) and all_finite(self.constant):
            self._plain = gaussian_scorer(self.mean[None], self.whitener[None], self.constant[None], self.diagonal, 8)
        return self._plain

    def _spread(self, array: Floats, core: tuple[int, ...]) -> Floats:
        return (np.broadcast_to(array, self.stack + core) if self.stack else array).reshape(-1, *core)

    def __call__(self, x: Array, itemsize: int, out: Array | None = None) -> Array:
        """`out`, a contiguous array of the result's size, is used where that is free."""
        points = x.shape[:-1]
        if not self.stack:
            scorer = self.scorer(itemsize)
            result = _score(scorer, x, out if scorer.itemsize == itemsize else None).reshape(points)
        else:
            shape = np.broadcast_shapes(points, self.stack)
            n_points, n_members = math.prod(points), math.prod(self.stack)
            if n_points * n_members == math.prod(shape) > 0 and n_points >= FEW_POINTS:
                result = _interleave(_score(self.scorer(itemsize), x), points, self.stack).reshape(shape)
            else:
                result = self._pairwise(x, shape)
        # The loops take a NaN score from a finite point for an overflow.
        if self.undefined is not None:
            np.copyto(result, np.nan, where=self.undefined)
        return result

    def _pairwise(self, x: Array, shape: tuple[int, ...]) -> Floats:
        """Each point with a member of its own: centre it and, unless they share a whitener, whiten it."""
        result = np.empty(shape)
        shared = self.constant.size == 1
        x, mean = np.broadcast_to(x, (*shape, self.dim)), np.broadcast_to(self.mean, (*shape, self.dim))
        whitener = np.broadcast_to(self.whitener, shape + self.core)
        rest = self.whitener.reshape(1, *self.core) if shared else np.ones((1, self.dim))
        scorer = gaussian_scorer(np.zeros((1, self.dim)), rest, [0], self.diagonal or not shared, 8)
        with np.errstate(over="ignore", invalid="ignore"):
            for block in _blocks(shape, CELLS_PER_BLOCK // self.dim):
                offsets = np.subtract(x[block], mean[block], dtype=np.float64)
                if not shared:
                    white = np.einsum("...ij,...j->...i", whitener[block], offsets)
                    # Keep infinite offsets, which the zeros of the triangle would turn into NaN.
                    offsets = np.where(np.isfinite(offsets), np.nan_to_num(white, nan=np.inf), offsets)
                _score(scorer, offsets, result[block])
        result += self.constant
        return result


def _score(scorer: Scorer, x: Array, out: Array | None = None) -> Array:
    """Scores (..., n_components) of points (..., d)."""
    if x.ndim <= 2:
        return scorer.scores(Rows(x), out)
    if x.flags.c_contiguous:
        return scorer.scores(Rows(x.reshape(-1, x.shape[-1])), out)
    shape = (*x.shape[:-1], scorer.n_components)
    out = np.empty(shape, f"f{scorer.itemsize}") if out is None else out.reshape(shape)
    for block in _blocks(x.shape[:-1], CELLS_PER_BLOCK // x.shape[-1]):
        scorer.scores(Rows(x[block].reshape(-1, x.shape[-1])), out[block])
    return out


def _interleave(scores: Array, points: tuple[int, ...], stack: tuple[int, ...]) -> Array:
    """Put each axis of the points beside the stack's axis that it broadcasts with."""
    ndim = max(len(points), len(stack))
    padded = (1,) * (ndim - len(points)) + points + (1,) * (ndim - len(stack)) + stack
    return scores.reshape(padded).transpose([i + side for i in range(ndim) for side in (0, ndim)])


def _blocks(shape: tuple[int, ...], size: int) -> Iterator[tuple[Any, ...]]:
    """Indices that cut `shape` into contiguous blocks of about `size` elements."""
    axis = next(i for i in range(len(shape)) if math.prod(shape[i + 1 :]) <= max(1, size))
    step = max(1, size // max(1, math.prod(shape[axis + 1 :])))
    for leading in np.ndindex(shape[:axis]):
        for start in range(0, shape[axis], step):
            yield (*leading, slice(start, start + step))
