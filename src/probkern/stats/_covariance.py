"""Covariances given by a decomposition that the caller already has."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.intake import frozen_floats, real_array
from probkern._core.threads import serial_blas
from probkern._core.types import Array, Floats
from probkern.stats._cholesky import factor, invert_lower
from probkern.stats._factors import (
    RANK_TOLERANCE,
    SUPPORT_TOLERANCE,
    Factors,
    check_entries,
    correlation_eigenpairs,
    factor_matrices,
    factor_variances,
    lower_triangle,
)


class Covariance:
    """A factored covariance matrix, as in scipy.stats. Build one with a `from_` method."""

    _factors: Factors

    def __init__(self) -> None:
        raise NotImplementedError("Build a Covariance with one of its from_ methods, such as from_diagonal.")

    @staticmethod
    def from_diagonal(diagonal: ArrayLike) -> Covariance:
        """From variances, some of which may be zero."""
        return FromVariances(_checked(diagonal, "diagonal", 1), "diagonal", allow_singular=True)

    @staticmethod
    def from_precision(precision: ArrayLike, covariance: ArrayLike | None = None) -> Covariance:
        """From the inverse of the covariance. `covariance`, if known, is only stored."""
        matrix = _checked(precision, "precision", 2)
        check_entries(matrix, "precision")
        inverse_root, log_det, _ = factor(matrix)
        if np.isnan(log_det):
            raise np.linalg.LinAlgError("precision is not positive definite.")
        known = None if covariance is None else _checked(covariance, "covariance", 2)
        if known is not None and known.shape != matrix.shape:
            raise ValueError(f"precision has shape {matrix.shape}, but covariance has shape {known.shape}.")
        return FromRoots(invert_lower(inverse_root).T, inverse_root.T, -log_det, covariance=known)

    @staticmethod
    def from_cholesky(cholesky: ArrayLike) -> Covariance:
        """From the lower triangle L of cov = L L'. Entries above the diagonal are ignored."""
        root = np.tril(_checked(cholesky, "cholesky", 2))
        if not root.diagonal().all():
            raise np.linalg.LinAlgError("cholesky has a zero on its diagonal. Pass a singular cov as a matrix.")
        if not np.tril(root, -1).any() and np.triu(np.asarray(cholesky), 1).any():
            raise ValueError("cholesky is an upper triangle. Pass its transpose, the L of cov = L @ L.T.")
        return FromRoots(invert_lower(root), root, 2 * np.log(np.abs(root.diagonal())).sum())

    @staticmethod
    def from_eigendecomposition(eigendecomposition: tuple[ArrayLike, ArrayLike]) -> Covariance:
        """From (eigenvalues, eigenvectors), as np.linalg.eigh returns them. Zero eigenvalues are allowed."""
        if len(eigendecomposition) != 2:
            raise ValueError("eigendecomposition must be a pair (eigenvalues, eigenvectors).")
        given_values, given_vectors = eigendecomposition
        values, vectors = _checked(given_values, "eigenvalues", 1), _checked(given_vectors, "eigenvectors", 2)
        if len(values) != len(vectors):
            raise ValueError(f"There are {len(values)} eigenvalues, but {len(vectors)} eigenvectors.")
        rounding = RANK_TOLERANCE * values.max()
        values = np.where((values < 0) & (values >= -rounding), 0, values)
        scales = factor_variances(values, "The eigendecomposition", allow_singular=True)
        null = None
        if not values.all():
            null = vectors.T[values == 0] / (SUPPORT_TOLERANCE * np.sqrt(values.max()) or 1e-150)
        return FromRoots((vectors * scales.whitener).T, vectors * np.sqrt(values), scales.log_pdet, null=null)

    @property
    def covariance(self) -> Floats:
        """The matrix itself."""
        self._matrix.flags.writeable = False  # here, as pickling and copying lose the flag
        return self._matrix

    @property
    def log_pdet(self) -> Any:
        """The log of the product of the nonzero eigenvalues."""
        return np.array(self._factors.log_pdet)[()]

    @property
    def rank(self) -> Any:
        return np.array(self._factors.rank, dtype=int)[()]

    @property
    def shape(self) -> tuple[int, ...]:
        return (*np.shape(self._factors.log_pdet), self._factors.dim, self._factors.dim)

    def whiten(self, x: ArrayLike) -> Floats:
        """Map points with this covariance, along the last axis, to points with the identity."""
        return self._apply(self._whitener, real_array(x, "x"))

    def colorize(self, x: ArrayLike) -> Floats:
        """The inverse of `whiten`."""
        return self._apply(self._root, real_array(x, "x"))

    def __repr__(self) -> str:
        return f"<Covariance of shape {self.shape}>"

    def _apply(self, transform: Floats, x: Array) -> Floats:
        with serial_blas(self._factors.dim):
            return self._transformed(transform, x)

    def _transformed(self, transform: Floats, x: Array) -> Floats:
        if self._factors.diagonal:
            return x * transform
        return x @ transform.T if transform.ndim == 2 else np.einsum("...ij,...j->...i", transform, x)

    @cached_property
    def _whitener(self) -> Floats:
        return self._factors.whitener

    @cached_property
    def _root(self) -> Floats:
        raise NotImplementedError

    @cached_property
    def _matrix(self) -> Floats:
        return frozen_floats(self._apply(self._root, self._root), "covariance")


class FromVariances(Covariance):
    def __init__(self, variances: Floats, name: str, allow_singular: bool) -> None:
        self._factors = factor_variances(variances, name, allow_singular)
        self._root = np.sqrt(variances)
        self._variances = variances

    @cached_property
    def _matrix(self) -> Floats:
        return frozen_floats(np.diag(self._variances), "covariance")


class FromMatrices(Covariance):
    """One matrix or a stack."""

    def __init__(self, matrices: Floats, name: str, allow_singular: bool) -> None:
        self._factors = factor_matrices(matrices, name, allow_singular)
        self._matrix = matrices

    @cached_property
    def _root(self) -> Floats:
        return self._roots[0]

    @cached_property
    def _whitener(self) -> Floats:
        return self._roots[1]

    @cached_property
    def _roots(self) -> tuple[Floats, Floats]:
        """Square roots and their (pseudo)inverses. The kernels' whitener serves for regular members."""
        whitener, log_pdet, rank, *_ = self._factors
        whitener, root = whitener.copy(), np.full_like(whitener, np.nan)
        regular = (rank == self._factors.dim) & np.isfinite(log_pdet)
        root[regular] = invert_lower(whitener[regular])
        for index in map(tuple, np.argwhere(~regular & np.isfinite(log_pdet))):
            sd, values, vectors = correlation_eigenpairs(self._matrix[index])
            kept = slice(len(values) - int(rank[index]), None)
            root[index] = whitener[index] = 0
            root[index][:, : int(rank[index])] = sd[:, None] * vectors[:, kept] * np.sqrt(values[kept])
            whitener[index][: int(rank[index])] = (vectors[:, kept] / np.sqrt(values[kept])).T / (sd + (sd == 0))
        return root, whitener


class FromRoots(Covariance):
    """cov = root root', where whitener root is the identity on the support, and `null` spans the rest."""

    def __init__(
        self,
        whitener: Floats,
        root: Floats,
        log_pdet: Any,
        null: Floats | None = None,
        covariance: Floats | None = None,
    ) -> None:
        self._whitener, self._root = whitener, root
        if covariance is not None:
            self._matrix = covariance
        self._factors = Factors(
            lower_triangle(whitener) if np.triu(whitener, 1).any() else whitener,
            np.array(log_pdet),
            np.array(float(len(root) - (0 if null is None else len(null)))),
            null=None if null is None else lower_triangle(null),
        )


def as_covariance(cov: Any, dim: int | None, name: str, allow_singular: bool) -> Covariance:
    """From ours or SciPy's Covariance, a scalar (for `dim` coordinates), variances, or matrices."""
    if isinstance(cov, Covariance):
        return cov
    if hasattr(cov, "whiten"):
        return _from_scipy(cov)
    array = frozen_floats(1 if cov is None else cov, name)
    if array.size == 0 and (array.ndim < 3 or array.shape[-1] == 0):
        raise ValueError(f"{name} is empty.")
    if array.ndim < 2:
        return FromVariances(array if array.ndim else np.full(dim or 1, array), name, allow_singular)
    if array.shape[-1] != array.shape[-2]:
        raise ValueError(f"{name} must be square in its last two axes, but has shape {array.shape}.")
    return FromMatrices(array, name, allow_singular)


def _from_scipy(cov: Any) -> Covariance:
    """Reads SciPy's object through its public methods, which keep the accuracy of its decomposition."""
    dim = cov.shape[-1]
    whitener = np.asarray(cov.whiten(np.eye(dim)), dtype=np.float64).T
    if whitener.shape == (dim, dim) and np.array_equal(whitener, np.diag(whitener.diagonal())):
        return Covariance.from_diagonal(np.diagonal(cov.covariance))
    if cov.rank < dim:
        return FromMatrices(frozen_floats(cov.covariance, "cov"), "cov", allow_singular=True)
    with serial_blas(dim):
        return FromRoots(whitener, np.linalg.inv(whitener).astype(np.float64), cov.log_pdet)


def _checked(value: ArrayLike, name: str, ndim: int) -> Floats:
    promote: Callable[[Any], Any] = np.atleast_1d if ndim == 1 else np.atleast_2d
    array = frozen_floats(promote(real_array(value, name)), name)
    if array.shape != (len(array),) * ndim or array.size == 0:
        kind = "a vector" if ndim == 1 else "a square matrix"
        raise ValueError(f"{name} must be {kind}, but has shape {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite.")
    return array
