"""Regression in which the noise depends on x too."""

import sys
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._scoring import Scorer
from probkern._core.arguments import NON_NEGATIVE, integer_from
from probkern._core.climbing import Run, Stop
from probkern._core.errors import warn
from probkern._core.intake import as_rows, checked_floats
from probkern._core.progress import tracked
from probkern._core.threads import serial_blas
from probkern._core.types import Floats, Table
from probkern.regression._attributes import Unwrapped
from probkern.regression._likelihood import Likelihood, Point, newton_step
from probkern.regression._regressor import Regressor
from probkern.regression._scales import LogLinear
from probkern.regression._solving import solve, warn_if_collinear
from probkern.regression._summary import Summary
from probkern.stats._frozen import FrozenContinuous
from probkern.stats._norm import norm

STALLED_SLOPE = 1e-6  # a climb that ends on a steeper one was stopped by rounding, not by a maximum


class HeteroscedasticRegression(Regressor):
    """y ~ N(intercept + x . coef, exp(log_scale_intercept + x . log_scale_coef)^2), by maximum likelihood.

    The fit climbs from least squares until the mean log likelihood gains less than `tol`.

    Attributes: `coef_`, `intercept_`, `log_scale_coef_`, `log_scale_intercept_`, and a standard
    error for each, such as `coef_stderr_`; `log_likelihood_`, and `log_likelihoods_` after each
    iteration; `n_iter_`, `converged_`, `n_features_in_` and, after a fit on named columns, `feature_names_in_`.
    """

    _model_attributes = (*Regressor._model_attributes, "log_scale_coef_", "log_scale_intercept_")
    _domains: ClassVar = {"tol": NON_NEGATIVE, "max_iter": integer_from(1)}

    tol: float
    max_iter: int
    log_scale_coef_: Floats
    log_scale_intercept_ = Unwrapped()
    coef_stderr_: Floats
    intercept_stderr_: float
    log_scale_coef_stderr_: Floats
    log_scale_intercept_stderr_: float
    log_likelihood_: float
    log_likelihoods_: Floats
    n_iter_: int
    converged_: bool

    def __init__(self, *, tol: float = 1e-10, max_iter: int = 200, nan_policy: str = "raise") -> None:
        self._keep_arguments(locals())

    @tracked
    def fit(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """A weight counts as that many copies of its row."""
        data = self._training_data(as_rows(X), y, sample_weight)
        self._require_weight(data.weight)
        d, summary = data.features.n_features, Summary.of(data, least_itemsize=8)
        with serial_blas(2 * d + 2):
            start = solve(summary, summary.centred(True), d)
            warn_if_collinear(start, data.features)
            likelihood = Likelihood(data, summary, start)
            run = likelihood.climb(Stop(max(self.tol, sys.float_info.min), self.max_iter))
            converged = self._judge(run)
            mean, log_scale = likelihood.planes(run.model)
        self._adopt(
            data.features,
            coef_=mean.coefficients[1:],
            intercept_=mean.coefficients[0],
            coef_stderr_=mean.errors[1:],
            intercept_stderr_=mean.errors[0],
            log_scale_coef_=log_scale.coefficients[1:],
            log_scale_intercept_=log_scale.coefficients[0],
            log_scale_coef_stderr_=log_scale.errors[1:],
            log_scale_intercept_stderr_=log_scale.errors[0],
            log_likelihood_=run.model.objective * summary.weight,
            log_likelihoods_=np.array(run.bounds) * summary.weight,
            n_iter_=len(run.bounds),
            converged_=converged,
            _centre=summary.centre[:d],
        )
        return self

    def _judge(self, run: Run[Point]) -> bool:
        """Whether the climb ended on a maximum. Warns if not."""
        has_stalled = run.last_gain == 0 and not run.model.has_collapsed and newton_step(run.model)[2] > STALLED_SLOPE
        if run.model.has_collapsed or has_stalled:
            warn(
                "The likelihood is unbounded: the mean fits some rows exactly, and their scale shrinks to zero. "
                "Add rows, drop the columns that single those out, or use LinearRegression."
            )
            return False
        if not run.converged:
            warn(f"The fit did not converge in max_iter={self.max_iter} iterations. Raise max_iter or tol.")
        return run.converged

    def predict_dist(self, X: Table) -> FrozenContinuous:
        """A normal for each row's new target, at the fitted parameters."""
        return norm(*self._predictive(X).values())

    def _scales(self, n_features: int) -> Scorer:
        slopes = checked_floats(self.log_scale_coef_, "log_scale_coef_", (n_features,))
        intercept = checked_floats(self.log_scale_intercept_, "log_scale_intercept_", ())
        return LogLinear(slopes[None], intercept[None], None, 8)
