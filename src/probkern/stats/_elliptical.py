"""What the multivariate normal and t share: a location, a factored matrix, and distances under it."""

import math
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._affine import Affine
from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.frames import is_frame
from probkern._core.intake import frame_cells, frozen_floats, real_array
from probkern._core.output import deliver, deliver_as, direct_output, float_itemsize
from probkern._core.randomness import Seeded, draw_in_blocks
from probkern._core.rowwise import rowwise
from probkern._core.shards import is_lazy
from probkern._core.threads import serial_blas
from probkern._core.types import Array, Floats, Out, Precision, Seed
from probkern.stats._blockwise import lazy_total
from probkern.stats._covariance import FromRoots, as_covariance
from probkern.stats._factors import Factors
from probkern.stats._norm import norm
from probkern.stats._quadratic import Quadratic
from probkern.stats._roots import from_root, square_root
from probkern.stats._vectors import exponentiated, log_likelihood_by_blocks

Size = int | tuple[int, ...] | None


class Adopted(NamedTuple):
    """Locations (..., d) that we computed and no caller holds, so they need no copy or check."""

    centre: Floats


class Support(NamedTuple):
    """Of singular members: scores of the distance from it, for points with a given spacing of floats."""

    pinned: Quadratic | None  # in the coordinates without variance
    null: Quadratic | None  # in the others
    margin: Any  # what `null` may lose at the centre

    @classmethod
    def of(cls, centre: Floats, factors: Factors, spacing: float) -> Support:
        zero, rounding = np.zeros(np.shape(factors.log_pdet)), 4 * spacing * np.abs(centre)
        pinned = None
        if factors.pinned is not None:
            strictness = factors.pinned / (np.fmax.reduce(rounding.reshape(-1, factors.dim), initial=0) + 1e-150)
            whitener = np.eye(factors.dim) * strictness[..., None] if zero.ndim else strictness
            pinned = Quadratic(centre, whitener, zero, not zero.ndim)
        if factors.null is None:
            return cls(pinned, None, 0)
        margins = np.einsum("...ij,...j->...i", np.abs(factors.null), rounding)
        return cls(pinned, Quadratic(centre, factors.null, zero, False), 0.5 + 0.5 * (margins**2).sum(axis=-1))


class Elliptical(Seeded):
    """A frozen distribution, or a stack of them, whose log density is a function of `_quadratic`."""

    _names: ClassVar[tuple[str, str]]  # of the location and the matrix

    def __init__(self, location: ArrayLike | Adopted | None, matrix: Any, allow_singular: bool, seed: Seed) -> None:
        name, matrix_name = self._names
        centre = location.centre if isinstance(location, Adopted) else _checked_location(location, name)
        self._cov = as_covariance(matrix, centre.shape[-1] if centre.ndim else None, matrix_name, allow_singular)
        factors = self._cov._factors
        if centre.shape[-1:] != factors.whitener.shape[-1:]:
            if centre.ndim and not (centre.size == 1 and hasattr(matrix, "whiten")):
                raise ValueError(f"{self._shapes(centre)}, so they differ in dimension.")
            centre = np.broadcast_to(centre, factors.dim)
        try:
            self._quadratic = Quadratic(centre, factors.whitener, np.asarray(self._constant()), factors.diagonal)
        except ValueError:
            raise ValueError(f"{self._shapes(centre)}, whose stacks do not broadcast.") from None
        self._centre, self._stack, self._allow_singular = centre, self._quadratic.stack, allow_singular
        self._is_regular = factors.null is None and factors.pinned is None
        self._squeezes_draws = isinstance(location, Adopted) or not hasattr(matrix, "whiten")  # as SciPy does
        if seed is not None:
            self.random_state = seed

    def _moved(self, centre: Floats) -> Self:
        """At centres that we computed. It must itself be unused, so that it has nothing cached."""
        other, old = object.__new__(type(self)), self._quadratic
        quadratic = Quadratic(centre, old.whitener, old.constant, old.diagonal)
        other.__dict__ = self.__dict__ | {"_centre": centre, "_quadratic": quadratic, "_stack": quadratic.stack}
        return other

    def _shapes(self, centre: Floats) -> str:
        return f"{self._names[0]} has shape {centre.shape} and {self._names[1]} has shape {self._cov.shape}"

    def _constant(self) -> Any:
        """What `_quadratic` gives at the centre: NaN for an invalid member."""
        raise NotImplementedError

    def _log_density_from(self, scores: Array, points: ArrayLike) -> Array:
        return scores

    def _draw_scales(self, source: np.random.Generator, shape: tuple[int, ...]) -> Floats | None:
        """What turns normal offsets from the centre into this family's."""
        return None

    @property
    def dim(self) -> int:
        return self._quadratic.dim

    @property
    def allow_singular(self) -> bool:
        return self._allow_singular or not self._is_regular

    def mode(self) -> Floats:
        """A point of greatest density."""
        return np.array(np.broadcast_to(self._centre, (*self._stack, self.dim)))

    @rowwise
    def logpdf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """The log density of the points along the last axis of `x`."""
        if out is None and dtype is None and (scorer := self._plain_scorer):
            points = x if type(x) is np.ndarray else _cells_of(x)
            if isinstance(points, list):  # a frame's columns, which are read where they lie
                return deliver(self._log_density_from(scorer.scores(Rows(points))[:, 0], x).squeeze(), None)
            if (scores := scorer.of_plain_points(points)) is not None:
                return self._log_density_from(scores, points)[()]
            x = points
        return self._evaluate(x, out, dtype, log=True)

    @rowwise
    def pdf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """The density of the points along the last axis of `x`."""
        return self._evaluate(x, out, dtype, log=False)

    def loglik(self, x: ArrayLike, *, weights: ArrayLike | None = None) -> float:
        """The weighted sum of the log densities."""
        if is_lazy(x):
            return lazy_total(self.logpdf(x), weights)
        return log_likelihood_by_blocks(self._log_densities, self._points(x), weights, bool(self._stack))

    @property
    def _plain_scorer(self) -> Scorer | None:
        """For one regular distribution."""
        return self._quadratic.plain_scorer() if self._is_regular else None

    def _evaluate(self, x: ArrayLike, out: Out, dtype: Precision, log: bool) -> Any:
        points = self._points(x)
        if self._stack:
            shape = np.broadcast_shapes(points.shape[:-1], self._stack)
        else:
            shape = tuple(n for n in points.shape[:-1] if n != 1)
        # Rounding x before it is centred would lose what sets it apart from the centre.
        itemsize = float_itemsize(dtype) if points.dtype.char == "f" and self._is_regular else 8
        result = self._log_densities(points, itemsize, direct_output(out, shape, itemsize, points))
        result = (result if log else exponentiated(result)).reshape(shape)
        return deliver_as(result, None, dtype) if out is None else deliver(result, out)

    def _log_densities(self, points: Array, itemsize: int = 8, out: Out = None) -> Array:
        scores = self._quadratic(points, itemsize, out)
        off_support = None if self._is_regular else self._is_off_support(points, scores)
        result = self._log_density_from(scores, points)
        if off_support is not None:
            np.copyto(result, -np.inf, where=off_support)
        return result

    def _points(self, x: ArrayLike) -> Array:
        points, dim = real_array(x, "x"), self.dim
        if points.ndim == 1 and dim == 1:
            return points[:, None]
        if points.shape[-1:] == (dim,):
            return points
        if points.size == 1:
            return np.broadcast_to(points.reshape(()), dim)
        if points.shape == (0,):
            return points.reshape(0, dim)
        raise ValueError(f"x has shape {points.shape}, but its last axis must hold the {dim} coordinates of a point.")

    def _is_off_support(self, points: Array, scores: Array) -> Array:
        """The tolerances grow with the rounding of x and the centre, and with the distance along the support."""
        if (kind := "f" if points.dtype.char == "f" else "d") not in self._supports:
            self._supports[kind] = Support.of(self._centre, self._cov._factors, float(np.finfo(kind).eps))
        pinned, null, margin = self._supports[kind]
        off = np.zeros(scores.shape, dtype=bool)
        if pinned:
            off |= pinned(points, 8) < -0.5 * self.dim
        if null:
            off |= null(points, 8) < -margin - (self._quadratic.constant - scores)
        return off

    @cached_property
    def _supports(self) -> dict[str, Support]:
        return {}

    def rvs(self, size: Size = 1, random_state: Seed = None, *, rng: Seed = None) -> Any:
        """Draws of shape size + stack + (dim,). As in SciPy, axes of length 1 are dropped if there is no stack."""
        is_one = size is None or (self._stack and np.ndim(size) == 0 and size == 1)
        counts = () if is_one else (size,) if isinstance(size, int) else tuple(np.atleast_1d(size))
        draws = np.empty((math.prod(counts), *self._stack, self.dim))
        self._fill_with_draws(draws, self._source(rng, random_state))
        draws = draws.reshape(*counts, *self._stack, self.dim)
        return deliver(draws.squeeze() if self._squeezes_draws and not self._stack else draws, None)

    def _fill_with_draws(self, draws: Floats, rng: np.random.Generator) -> None:
        def fill(source: np.random.Generator, block: slice) -> None:
            part = norm._draw((0.0, 1.0), (target := draws[block]).size, source).reshape(target.shape)
            scales = self._draw_scales(source, part.shape[:-1])
            if colouring is not None and (scales is None or scales.max() < 1e100):
                colouring.scores(Rows(part if scales is None else np.multiply(part, scales, out=part)), target)
                return
            offsets = self._cov._transformed(self._cov._root, part)
            if scales is not None:
                with np.errstate(over="ignore"):  # a coordinate without spread stays put, even under an infinite scale
                    np.multiply(offsets, scales, out=offsets, where=offsets != 0)
            np.add(offsets, self._centre, out=target)

        colouring = self._colouring
        with serial_blas(0 if colouring else len(draws) * self.dim // 1000 + self.dim):
            draw_in_blocks(fill, len(draws), rng, min(math.prod(draws.shape[1:]), 512))

    @cached_property
    def _colouring(self) -> Scorer | None:
        """The map from standard vectors, unless there are several, or it would be mostly zeros."""
        if self._stack or self._quadratic.undefined is not None or (self._cov._factors.diagonal and self.dim > 32):
            return None
        return Affine(square_root(self._cov), self._centre, None, 8)

    def _marginal_parameters(self, dimensions: ArrayLike) -> tuple[Adopted, Any]:
        kept = checked_coordinates(dimensions, self.dim)
        centre, matrix = Adopted(self._centre.take(kept, axis=-1)), self._cov.covariance[..., kept[:, None], kept]
        if isinstance(self._cov, FromRoots) and self._is_regular:  # the matrix may have rounded to a singular one
            return centre, from_root(self._cov._root[kept], True, matrix)
        return centre, matrix

    def _require_one(self, method: str) -> None:
        if self._stack:
            raise ValueError(f"{method} needs one distribution, not a stack of shape {self._stack}.")


def _cells_of(x: ArrayLike) -> Array | list[Array]:
    return frame_cells(x, "x") if is_frame(x) else real_array(x, "x")


def checked_coordinates(dimensions: ArrayLike, dim: int) -> Array:
    kept = np.atleast_1d(dimensions)
    if kept.ndim != 1 or kept.size == 0 or kept.dtype.kind not in "iu":
        raise ValueError(f"dimensions must be an integer or a list of them, not {dimensions!r}.")
    if kept.min() < -dim or kept.max() >= dim or len(np.unique(kept % dim)) < len(kept):
        raise ValueError(f"dimensions must name different coordinates of the {dim}, not {kept.tolist()}.")
    return np.asarray(kept % dim)


def _checked_location(location: ArrayLike | None, name: str) -> Floats:
    centre = frozen_floats(0 if location is None else location, name)
    if centre.shape[-1:] == (0,):
        raise ValueError(f"{name} is empty.")
    return centre.reshape(1) if centre.size == 1 and centre.ndim > 1 else centre
