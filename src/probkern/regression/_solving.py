"""From an R factor to coefficients, their rank and their uncertainty."""

import math
from typing import NamedTuple

import numpy as np

from probkern._core._arrays import all_finite
from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.errors import warn
from probkern._core.faults import column_label
from probkern._core.types import Array, Floats
from probkern.regression._scales import Widened
from probkern.regression._summary import Centred, Summary, r_factor
from probkern.regression._triangles import lengths, solve_if_regular, solve_triangle
from probkern.stats._gaussians import gaussian_scorer

# By itemsize: the relative spacing of floats, and a bound on what a pass adds to a column, relative to its length.
SPACING = {4: 2.0**-23, 8: 2.0**-52}
PASS_ERROR = {4: 2e-6, 8: 1e-13}
MOST_NAMED = 8
NO_COLUMNS = np.empty(0, np.intp)


class Solution(NamedTuple):
    coefficients: Floats  # (n_features, n_targets)
    root: Floats  # (n_features, rank); for noise of 1, the coefficients' covariance is root @ root.T
    collinear: Array  # the columns that take part in a collinearity
    factor: Floats  # the features' part of the triangle, with each collinearity made exact

    @property
    def rank(self) -> int:
        return int(self.root.shape[1])


def solve_regular(triangle: Floats, n_features: int) -> Solution:
    """The least-squares fit, for features of full rank."""
    return Solution(*solve_triangle(triangle, n_features), NO_COLUMNS, triangle[:n_features, :n_features])


def solve(summary: Summary, problem: Centred, n_features: int, tol: float = 0.0) -> Solution:
    """The least-squares fit of least norm.

    Rank is judged with each column measured in its own rounding errors, those of its values and
    those of the pass. A combination of columns that is no longer than 1 then could as well be zero.
    """
    d, size = n_features, summary.itemsize
    factor = problem.triangle[:d, :d]
    of_centre = SPACING[size] * math.sqrt(summary.weight)
    errors, regular = solve_if_regular(problem.triangle, problem.centre, d, PASS_ERROR[size], of_centre, tol)
    if regular and not all_finite(regular[0]):
        raise ValueError("The coefficients overflow float64. Rescale X or y.")
    if regular:
        return Solution(*regular, NO_COLUMNS, factor)
    scaled = factor / errors
    scaled *= (varies := lengths(scaled) > 1)  # the others are constant but for rounding
    used = _rows_above_rounding(scaled)
    left, values, right = np.linalg.svd(scaled := scaled[used], full_matrices=False)
    if (rank := np.count_nonzero(values > max(1, tol * values.max(initial=0)))) == d:
        return solve_regular(problem.triangle, d)

    span = right[:rank].T * varies[:, None]
    # The span has rounding noise in the other columns, which their units could magnify without bound.
    is_collinear = _lies_outside(span, min(1 / values[rank - 1], math.sqrt(PASS_ERROR[size])) if rank else 0)
    tied = np.flatnonzero(is_collinear & varies)
    tied = tied[np.argsort(-errors[tied])]  # Householder QR keeps small rows accurate if the large ones come first
    axes = span[tied] @ np.linalg.qr(span[~is_collinear].T, mode="complete").Q[:, d - is_collinear.sum() :]
    root, basis = span / values[:rank] / errors[:, None], np.linalg.qr(axes * errors[tied, None]).Q
    root[tied] = basis @ (basis.T @ root[tied])
    scaled[:, tied] = scaled[:, tied] @ axes @ axes.T
    exact = np.zeros(factor.shape)
    exact[used] = scaled * errors
    coefficients = root @ (left[:, :rank].T @ problem.triangle[used, d:])
    return Solution(coefficients, root, np.flatnonzero(is_collinear), exact)


def _rows_above_rounding(scaled: Floats) -> Array:
    """All but the shortest, which together fall well short of 1. A table of few rows leaves about as many."""
    squares = np.einsum("ij,ij->i", scaled, scaled)
    order = squares.argsort()
    kept: Array = order[squares[order].cumsum() > 0.25]
    return np.sort(kept)


def _lies_outside(span: Floats, tolerance: float) -> Array:
    """For each axis, whether it is farther than that from the span of these orthonormal columns."""
    is_outside: Array = np.einsum("ij,ij->i", span, span) < 0.99
    near = np.flatnonzero(~is_outside)  # where that sum is too coarse to tell
    gaps = span[near] @ span.T
    gaps[range(len(near)), near] -= 1
    is_outside[near] = np.linalg.norm(gaps, axis=1) > tolerance
    return is_outside


def solve_non_negative(triangle: Floats, free: Solution) -> Floats:
    """Fits the factor of the unconstrained solution, as the triangle's would let rounding pass for a feature."""
    from scipy.optimize import nnls

    d, units = len(free.coefficients), lengths(triangle)
    units[units == 0] = 1
    scaled = np.hstack([free.factor, triangle[:d, d:]]) / units
    coefficients: Floats = np.transpose([nnls(scaled[:, :d], target, maxiter=30 * d)[0] for target in scaled.T[d:]])
    return coefficients * units[d:] / units[:d, None]


def warn_if_collinear(solution: Solution, rows: Rows, outcome: str = "the fit of least norm was chosen") -> None:
    if len(solution.collinear):
        names = [column_label(rows, int(j)) for j in solution.collinear[:MOST_NAMED]]
        names += ["..."] * (len(solution.collinear) > MOST_NAMED)
        warn(
            f"X has rank {solution.rank} but {rows.n_features} columns, so {outcome}. "
            f"Constant or collinear: {', '.join(names)}. Drop the redundant ones, or add rows."
        )


class Uncertainty(NamedTuple):
    """Of a fitted plane, for noise of 1. Its height at `centre` and its slopes are uncorrelated."""

    centre: Floats
    centre_error: float
    root: Floats

    def predictive_scales(self, noises: Floats) -> Scorer:
        """Scores noise * sqrt(1 + leverage): the error of the plane and that of a new row together."""
        whitener = r_factor(self.root.T[:, ::-1])[::-1, ::-1]
        constant = np.array([-0.5 * (1 + self.centre_error**2)])
        return Widened(gaussian_scorer(self.centre[None], whitener[None], constant, False, 8), noises)
