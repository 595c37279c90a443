"""A covariance in the form that densities and draws need, and the decision on its rank."""

from typing import Any, NamedTuple

import numpy as np

from probkern._core.threads import serial_blas
from probkern._core.types import Floats
from probkern.stats._cholesky import SYMMETRY_TOLERANCE, factor
from probkern.stats._formulas import extremes

# Eigenvalues of the correlation matrix, as fractions of its largest. Below the first, one counts as
# zero; below minus the second, the matrix is not a covariance.
RANK_TOLERANCE = 1e-13
NEGATIVE_TOLERANCE = 1e-9
# How far off its support, in marginal standard deviations, a point may be and still count as on it.
SUPPORT_TOLERANCE = 1e-6


class Factors(NamedTuple):
    """One covariance, or a stack of them along leading axes. An invalid member is all NaN."""

    whitener: Floats  # lower triangle (..., d, d), or (..., d) if diagonal: |W x|^2 is x' pinv(cov) x
    log_pdet: Any  # of the shape of the stack
    rank: Any
    diagonal: bool = False
    # For singular members. On the support, |null x| is under 1 and the pinned coordinates are 0.
    null: Floats | None = None
    pinned: Floats | None = None  # (..., d), 1 where the variance is zero

    @property
    def dim(self) -> int:
        return int(self.whitener.shape[-1])


def lower_triangle(matrix: Floats) -> Floats:
    """A square lower triangle T with |T x| = |matrix x| for every x."""
    dim = matrix.shape[-1]
    triangle = np.zeros((dim, dim))
    with serial_blas(dim):
        triangle[: len(matrix)] = np.linalg.qr(matrix[:, ::-1], mode="r")
    return triangle[::-1, ::-1].copy()


def factor_variances(variances: Floats, name: str, allow_singular: bool) -> Factors:
    if variances.ndim == 1 and (bounds := extremes(variances))[0] > 0 and bounds[1] < np.inf:
        return Factors(1 / np.sqrt(variances), np.log(variances).sum(), np.float64(len(variances)), diagonal=True)
    valid = (variances >= 0) & (variances < np.inf)
    if variances.ndim == 1 and not valid.all():
        i = int(valid.argmin())
        raise ValueError(
            f"{name} has variance {variances[i]:g} in coordinate {i}, but must be finite and not negative."
        )
    pinned = variances == 0
    positive = np.where(valid, variances + pinned, np.nan)
    rank = variances.shape[-1] - pinned.sum(axis=-1, dtype=np.float64)
    factors = Factors(~pinned / np.sqrt(positive), np.log(positive).sum(axis=-1), rank, diagonal=True)
    if not pinned.any():
        return factors
    if not allow_singular:
        raise _singular(name, int(rank), variances.shape[-1])
    return factors._replace(pinned=pinned.astype(np.float64))


def factor_matrices(matrices: Floats, name: str, allow_singular: bool) -> Factors:
    """Factor by Cholesky, and by eigenvalues only where that fails or leaves the rank in doubt."""
    dim = matrices.shape[-1]
    whitener, log_pdet, inflation = factor(matrices)
    if matrices.ndim == 2 and float(inflation) * (RANK_TOLERANCE * dim) < 1:
        return Factors(whitener, log_pdet[()], np.float64(dim))  # scalars are far quicker than arrays without axes
    surely_regular = inflation * (RANK_TOLERANCE * dim) < 1
    factors = Factors(whitener, log_pdet, np.full(log_pdet.shape, float(dim)))
    if surely_regular.all():
        return factors

    null, pinned = np.zeros_like(whitener), np.zeros(whitener.shape[:-1])
    for index in map(tuple, np.argwhere(~surely_regular)):
        try:
            member = _factor_by_eigenvalues(matrices[index], name)
            if member.rank < dim and not allow_singular:
                raise _singular(name, int(member.rank), dim)
        except ValueError:
            if matrices.ndim == 2:
                raise
            whitener[index] = log_pdet[index] = np.nan
            continue
        if member.rank < dim or np.isinf(inflation[index]):
            whitener[index], log_pdet[index], factors.rank[index] = member[:3]
            null[index], pinned[index] = member.null, member.pinned
    return factors._replace(null=null if null.any() else None, pinned=pinned if pinned.any() else None)


def correlation_eigenpairs(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """Standard deviations, and the ascending eigenvalues and the eigenvectors of the correlations.

    Coordinates without variance are left out, and are zero in the vectors.
    """
    sd = np.sqrt(np.diagonal(matrix))
    free = np.flatnonzero(sd)
    correlation = matrix[np.ix_(free, free)] / sd[free] / sd[free, None]
    vectors = np.zeros((len(sd), len(free)))
    with serial_blas(len(free)):
        values, vectors[free] = np.linalg.eigh((correlation + correlation.T) / 2)
    return sd, values, vectors


def _factor_by_eigenvalues(matrix: Floats, name: str) -> Factors:
    check_entries(matrix, name)
    sd, values, vectors = correlation_eigenpairs(matrix)
    largest = values.max(initial=1)
    if values.min(initial=0) < -NEGATIVE_TOLERANCE * largest:
        raise ValueError(
            f"{name} is not positive semidefinite: its correlation matrix has the eigenvalue {values[0]:g}."
        )
    kept = values > RANK_TOLERANCE * largest
    inverse = vectors.T / np.where(sd > 0, sd, 1)
    # cov = A A' with A = sd V sqrt(values), so its nonzero eigenvalues are those of A' A.
    # Householder QR keeps the small rows of A accurate if the large ones come first.
    with serial_blas(len(sd)):
        stretch = np.diagonal(np.linalg.qr((sd[:, None] * vectors[:, kept])[np.argsort(-sd)], mode="r"))
    return Factors(
        lower_triangle(inverse[kept] / np.sqrt(values[kept, None])),
        np.log(values[kept]).sum() + 2 * np.log(np.abs(stretch)).sum(),
        np.array(float(kept.sum())),
        null=lower_triangle(inverse[~kept] / (SUPPORT_TOLERANCE * np.sqrt(largest))),
        pinned=(sd == 0).astype(np.float64),
    )


def check_entries(matrix: Floats, name: str) -> None:
    """Name the first entry that no covariance or precision matrix could have."""
    if (faulty := ~np.isfinite(matrix) | np.diag(np.diagonal(matrix) < 0)).any():
        i, j = np.argwhere(faulty)[0]
        raise ValueError(f"{name}[{i}, {j}] is {matrix[i, j]:g}, but {name} must be finite and positive semidefinite.")
    sd = np.sqrt(np.diagonal(matrix))
    reach = sd * sd[:, None]
    if (faulty := np.abs(matrix - matrix.T) > SYMMETRY_TOLERANCE * reach).any():
        i, j = np.argwhere(faulty)[0]
        raise ValueError(
            f"{name} is not symmetric: {name}[{i}, {j}] is {matrix[i, j]:g} but {name}[{j}, {i}] is "
            f"{matrix[j, i]:g}. To pass a Cholesky factor, use Covariance.from_cholesky."
        )
    if (faulty := np.abs(matrix) > 2 * reach).any():
        i, j = np.argwhere(faulty)[0]
        raise ValueError(
            f"{name} is not positive semidefinite: {name}[{i}, {j}] is {matrix[i, j]:g}, which its diagonal "
            f"entries {matrix[i, i]:g} and {matrix[j, j]:g} cannot support."
        )


def _singular(name: str, rank: int, dim: int) -> np.linalg.LinAlgError:
    return np.linalg.LinAlgError(
        f"{name} is singular, with rank {rank} of {dim}, so it is not positive definite. "
        "For the density on its support, pass allow_singular=True."
    )
