"""Gaussian algebra on square roots of covariances, which keep twice the digits that the matrices would."""

from typing import Literal

import numpy as np

from probkern._core.threads import serial_blas
from probkern._core.types import Array, Floats
from probkern.stats._cholesky import invert_lower
from probkern.stats._covariance import Covariance, FromMatrices, FromRoots
from probkern.stats._factors import RANK_TOLERANCE, SUPPORT_TOLERANCE

DETERMINED = 1e-9  # of its standard deviation, what rounding may leave of a coordinate that others fix


def square_root(cov: Covariance) -> Floats:
    """Matrices R with cov = R R'."""
    return np.diag(cov._root) if cov._factors.diagonal else cov._root


def square_whitener(cov: Covariance) -> Floats:
    return np.diag(cov._whitener) if cov._factors.diagonal else cov._whitener


def row_lengths(matrices: Floats) -> Floats:
    """As a column, with 1 for a row of zeros so that it can divide."""
    lengths = np.hypot.reduce(matrices, axis=-1, keepdims=True, initial=0)
    return np.where(lengths == 0, 1, lengths)


def triangular_root(root: Floats) -> Floats:
    """Lower triangles L with L L' = root root'. `root` is at least as wide as it is tall."""
    if not np.triu(root, 1).any():
        return root[..., : root.shape[-2]]
    # Householder QR keeps small columns accurate if the large ones come first.
    order = np.argsort(-np.abs(root / row_lengths(root)).max(axis=-2, keepdims=True), kind="stable")
    with serial_blas(root.shape[-1]):
        return np.asarray(np.linalg.qr(np.take_along_axis(root, order, axis=-1).mT, mode="r")).mT


def from_root(root: Floats, is_regular: bool, matrix: Floats | None = None) -> Covariance:
    """The covariance root root', which may be known as `matrix`. A regular one is never factored again."""
    if is_regular and root.ndim == 2:
        lower = np.ascontiguousarray(triangular_root(root))
        return FromRoots(invert_lower(lower), lower, 2 * np.log(np.abs(lower.diagonal())).sum(), covariance=matrix)
    with serial_blas(root.shape[-1]):
        return FromMatrices(root @ root.mT, "cov", allow_singular=True)


def thin_root(cov: Covariance) -> Floats:
    """A root of one covariance, with a column for each unit of its rank."""
    root = square_root(cov)
    return root[:, root.any(axis=0)]


def from_thin_root(root: Floats) -> Covariance:
    """The covariance root root', for columns that are known to be independent however unlike their sizes."""
    dim, rank = root.shape
    if rank == dim:
        return from_root(root, is_regular=True)
    sd, free = row_lengths(root), root.any(axis=1)
    whitener, null = np.zeros((dim, dim)), np.zeros((dim - rank, dim))
    with serial_blas(dim):
        q, r = np.linalg.qr((root / sd)[free], mode="complete")
        whitener[:rank, free] = np.linalg.solve(r[:rank], q[:, :rank].T)
        null[: len(q) - rank, free] = q[:, rank:].T / SUPPORT_TOLERANCE
        log_pdet = 2 * np.log(np.abs(sorted_qr(root)[1].diagonal())).sum()
    cov = FromRoots(whitener / sd.T, np.pad(root, ((0, 0), (0, dim - rank))), log_pdet, null / sd.T)
    if not free.all():
        cov._factors = cov._factors._replace(pinned=np.where(free, 0.0, 1.0))
    return cov


def sorted_qr(matrix: Floats, mode: Literal["economic", "full"] = "economic") -> tuple[Floats, Floats, Array]:
    """q r = matrix[:, pivots]. With sorted rows and pivoted columns, it is accurate however unlike the rows' sizes."""
    from scipy.linalg import qr

    order = np.argsort(-np.abs(matrix).max(axis=1, initial=0), kind="stable")
    q, r, pivots = qr(matrix[order], mode=mode, pivoting=True)
    return np.asarray(q[np.argsort(order)]), np.asarray(r), pivots


def regress(target: Floats, given: Floats) -> tuple[Floats, Floats]:
    """For x = target e and y = given e, with e white: the K of E[x | y] = K y, and a root of cov(x | y).

    Together, the rows must be independent.
    """
    m = given.shape[-2]
    lower = triangular_root(np.concatenate((given, target), axis=-2))
    with serial_blas(lower.shape[-1]):
        return np.asarray(np.linalg.solve(lower[..., :m, :m].mT, lower[..., m:, :m].mT).mT), lower[..., m:, m:]


def regress_singular(target: Floats, given: Floats) -> tuple[Floats, Floats]:
    """`regress` for any rows."""
    units = row_lengths(given)
    with serial_blas(given.shape[-1]):
        left, values, right = np.linalg.svd(np.nan_to_num(given / units), full_matrices=False)
        counts = values**2 > RANK_TOLERANCE * np.maximum(values[..., :1] ** 2, 1)
        seen = right * counts[..., None]
        loadings = target @ seen.mT
        gain = (loadings / np.where(counts, values, 1)[..., None, :]) @ (left / units).mT
        rest = target - loadings @ seen
    return gain, rest * (row_lengths(rest) > DETERMINED * row_lengths(target))
