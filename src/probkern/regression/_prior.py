"""The normal-inverse-gamma prior, as the summary of rows that would say the same."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.intake import checked_floats
from probkern._core.types import Floats
from probkern.regression._solving import PASS_ERROR, solve
from probkern.regression._summary import Summary, r_factor
from probkern.regression._triangles import lengths, residual_lengths
from probkern.stats._covariance import FromMatrices

WIDTH = 2.5  # of the default prior of a coefficient, with x and y in standard deviations


class Sizes(NamedTuple):
    """Of the data, for the default prior."""

    centre: Floats
    spreads: Floats  # about that centre; 1 for a column that has none
    noise: float  # what least squares leaves

    @classmethod
    def of(cls, summary: Summary, fit_intercept: bool) -> Sizes:
        problem = summary.centred(fit_intercept)
        spreads = lengths(problem.triangle) / math.sqrt(summary.weight)
        spreads[spreads == 0] = 1
        solution = solve(summary, problem, len(spreads) - 1)
        df = summary.weight - solution.rank - int(fit_intercept)
        noise = residual_lengths(problem.triangle, solution.coefficients)[0] / math.sqrt(df) if df >= 1 else spreads[-1]
        # Along a collinearity the prior alone decides, so it must outweigh the rounding of the data by far.
        least = PASS_ERROR[summary.itemsize] ** (0.5 if len(solution.collinear) else 1)
        return cls(problem.centre, spreads, max(noise, least * spreads[-1]))


def prior_rows(
    sizes: Sizes, fit_intercept: bool, mean: ArrayLike | None, cov: ArrayLike | None
) -> tuple[Summary, float]:
    """Rows that count for nothing, and the log determinant of their part for the coefficients.

    If W'W is the inverse of `cov`, then W @ coefficients = W @ mean are observations with the data's noise.
    """
    d = len(sizes.centre) - 1
    n_coefficients, centre = d + int(fit_intercept), np.append(np.zeros(d), sizes.centre[d])
    if cov is None:  # independent slopes, and an independent height at the centre
        centre[:d] = sizes.centre[:d]
        spreads = np.append(1, sizes.spreads[:d])[-n_coefficients:]
        whitener = np.diag(spreads * (sizes.noise / (WIDTH * sizes.spreads[d])))
    else:
        whitener = _whitener(cov, n_coefficients)

    values = np.zeros(n_coefficients)
    if mean is not None:
        values += checked_floats(mean, "prior_mean", (n_coefficients,) if np.ndim(mean) else ())
        if fit_intercept:
            values[0] += centre[:d] @ values[1:] - centre[d]
    rows = np.column_stack([np.zeros((n_coefficients, 1 - int(fit_intercept))), whitener, whitener @ values])
    return Summary(0.0, 0, centre, rows, 8), float(np.log(np.abs(whitener.diagonal())).sum())


def _whitener(cov: ArrayLike, n: int) -> Floats:
    """An upper triangle, so that the prior's rows are their own R factor."""
    given = checked_floats(cov, "prior_cov", (n,) * min(2, np.ndim(cov)))
    matrix = given if given.ndim == 2 else given * np.eye(n)
    covariance = FromMatrices(matrix, "prior_cov", allow_singular=True)
    if covariance.rank < n:
        raise ValueError("prior_cov is singular. To fix a coefficient, give it a tiny variance of its own.")
    return r_factor(covariance.whiten(np.eye(n)).T)
