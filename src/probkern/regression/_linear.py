"""Least squares with scikit-learn's interface."""

import math
import sys
from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.arguments import AUTO, BOOLEAN, NON_NEGATIVE, Domain
from probkern._core.threads import serial_blas
from probkern._core.types import Floats
from probkern.regression._attributes import Deferred
from probkern.regression._observations import Observations
from probkern.regression._regressor import SummaryRegressor
from probkern.regression._solving import Uncertainty, solve, solve_non_negative, warn_if_collinear
from probkern.regression._summary import Summary
from probkern.regression._triangles import describe_plane, residual_lengths

LEAST_SCALE = sys.float_info.min


class LinearRegression(SummaryRegressor):
    """Least squares, with the arguments, methods and attributes of scikit-learn's.

    Rank is judged on scaled columns: by their rounding errors alone, or also by a `tol` relative to
    their largest singular value. `copy_X` and `n_jobs` are accepted and change nothing. With
    `nan_policy="propagate"`, a row that is not finite is left out of the fit and predicts NaN.

    Attributes: `coef_` (n_features,) or (n_targets, n_features), `intercept_`, `coef_stderr_`,
    `intercept_stderr_`, `residual_std_`, `df_residual_`, `rank_`, `singular_`, `n_features_in_`
    and, after a fit on named columns, `feature_names_in_`.
    """

    _multi_output = True
    _domains: ClassVar = {
        "fit_intercept": BOOLEAN,
        "copy_X": BOOLEAN,
        "tol": AUTO | NON_NEGATIVE,
        "n_jobs": Domain("an integer or None", lambda x: x is None or isinstance(x, Integral)),
        "positive": BOOLEAN,
    }

    fit_intercept: bool
    tol: float | str
    positive: bool
    coef_stderr_: Floats
    intercept_stderr_: float | Floats
    residual_std_: float | Floats
    df_residual_: float
    rank_: int
    singular_ = Deferred()

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float | str = "auto",
        n_jobs: int | None = None,
        positive: bool = False,
        nan_policy: str = "raise",
    ) -> None:
        self._keep_arguments(locals())

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | ({"singular_": self.singular_} if "singular_" in vars(self) else {})

    def _summary_of(self, data: Observations) -> Summary:
        return Summary.of_few(data) if data.features.n_rows < data.features.n_features else Summary.of(data)

    def _solve(self, summary: Summary, data: Observations) -> dict[str, Any]:
        d, shape, problem = data.features.n_features, data.target_shape, summary.centred(self.fit_intercept)
        solution = solve(summary, problem, d, 0.0 if self.tol == "auto" else float(self.tol))
        if self.positive:
            warn_if_collinear(solution, data.features, "other coefficients may fit as well")
            coefficients = solve_non_negative(problem.triangle, solution)
        else:
            warn_if_collinear(solution, data.features)
            coefficients = solution.coefficients

        df = summary.weight - solution.rank - int(self.fit_intercept)
        noises = residual_lengths(problem.triangle, coefficients, math.sqrt(df) if df > 0 else math.nan)
        plane = describe_plane(problem.centre, problem.centre_error, coefficients, solution.root, noises, not shape)
        return {
            "coef_": plane[0],
            "intercept_": plane[1] if self.fit_intercept else 0.0,
            "coef_stderr_": plane[2],
            "intercept_stderr_": plane[3],
            "residual_std_": noises if shape else noises[0],
            "df_residual_": df,
            "rank_": solution.rank,
            "singular_": partial(_singular_values, problem.triangle[:d, :d], summary.n_rows),
            "_uncertainty": Uncertainty(problem.centre[:d], problem.centre_error, solution.root),
        }

    def _noise(self) -> tuple[float, ArrayLike]:
        if not self.df_residual_ > 0:
            raise ValueError(
                f"The noise is unknown, as df_residual_ is {self.df_residual_:g}. Fit on more rows than there are "
                "coefficients; sample_weight counts rows, so scale it up if it sums to less."
            )
        std = self.residual_std_
        # An exact fit predicts a point, but a t needs a scale above 0.
        return self.df_residual_, max(std, LEAST_SCALE) if isinstance(std, float) else np.maximum(std, LEAST_SCALE)


def _singular_values(factor: Floats, n_rows: int) -> Floats:
    with serial_blas(factor.shape[1]):
        return np.linalg.svd(factor, compute_uv=False)[:n_rows].astype(np.float64)
