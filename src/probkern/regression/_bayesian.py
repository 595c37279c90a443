"""Linear regression under its conjugate prior."""

import math
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.arguments import BOOLEAN, POSITIVE, Domain
from probkern._core.types import Floats
from probkern.regression._observations import Observations
from probkern.regression._prior import Sizes, prior_rows
from probkern.regression._regressor import SummaryRegressor
from probkern.regression._solving import Uncertainty, solve_regular
from probkern.regression._summary import Summary, r_factor
from probkern.regression._triangles import describe_plane
from probkern.stats._covariance import Covariance
from probkern.stats._invgamma import invgamma
from probkern.stats._multivariate_t import MultivariateT
from probkern.stats._t import t


class BayesianLinearRegression(SummaryRegressor):
    """y ~ N(intercept + x . coef, v), with a normal-inverse-gamma prior.

    v ~ invgamma(prior_shape, scale=prior_scale), and given v the coefficients are
    N(prior_mean, v * prior_cov), the intercept first if there is one. `prior_mean` is a number or
    a vector, and `prior_cov` a number, a diagonal or a matrix. What is left None is scaled to the data.

    Attributes: the posterior means `coef_` and `intercept_`; their standard deviations
    `coef_stderr_` and `intercept_stderr_`; the frozen distributions `coef_posterior_`,
    `intercept_posterior_` and `noise_variance_posterior_`; `log_evidence_`; `n_features_in_` and,
    after a fit on named columns, `feature_names_in_`.
    """

    _domains: ClassVar = {
        "fit_intercept": BOOLEAN,
        "prior_shape": POSITIVE,
        "prior_scale": POSITIVE | Domain("None", lambda x: x is None),
    }

    fit_intercept: bool
    prior_mean: ArrayLike | None
    prior_cov: ArrayLike | None
    prior_shape: float
    prior_scale: float | None
    coef_stderr_: Floats
    intercept_stderr_: float
    log_evidence_: float
    _df: float
    _scale: float  # of the noise, as a Student's t

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        prior_mean: ArrayLike | None = None,
        prior_cov: ArrayLike | None = None,
        prior_shape: float = 1.0,
        prior_scale: float | None = None,
        nan_policy: str = "raise",
    ) -> None:
        self._keep_arguments(locals())

    def _solve(self, summary: Summary, data: Observations) -> dict[str, Any]:
        d, sizes = data.features.n_features, Sizes.of(summary, self.fit_intercept)
        prior, prior_log_det = prior_rows(sizes, self.fit_intercept, self.prior_mean, self.prior_cov)
        centre, triangle, centre_error = summary.merge(prior).centred(self.fit_intercept)
        solution = solve_regular(triangle, d)
        log_det = np.log(np.abs(triangle.diagonal()[:d])).sum() - (math.log(centre_error) if self.fit_intercept else 0)

        # The inverse gammas' scales are held as roots, which are in range wherever y is.
        prior_shape, shape = float(self.prior_shape), float(self.prior_shape) + summary.weight / 2
        prior_root = sizes.noise * math.sqrt(prior_shape) if self.prior_scale is None else math.sqrt(self.prior_scale)
        misfit = abs(triangle[d, d]) / math.sqrt(2)
        root = math.hypot(prior_root, misfit)
        log_evidence = prior_log_det - log_det + _log_gamma_ratio(prior_shape, summary.weight / 2)
        log_evidence -= prior_shape * _log_growth(prior_root, misfit)
        log_evidence -= summary.weight * math.log(math.sqrt(2 * math.pi) * root)

        noise = root / math.sqrt(shape - 1) if shape > 1 else math.inf
        plane = describe_plane(centre, centre_error, solution.coefficients, solution.root, [noise], True)
        return {
            "coef_": plane[0],
            "intercept_": plane[1],
            "coef_stderr_": plane[2],
            "intercept_stderr_": plane[3] if self.fit_intercept else 0.0,
            "log_evidence_": float(log_evidence),
            "_df": 2 * shape,
            "_scale": root / math.sqrt(shape),
            "_uncertainty": Uncertainty(centre[:d], centre_error, solution.root),
        }

    def _noise(self) -> tuple[float, float]:
        self._require_summary()
        return self._df, self._scale

    @property
    def coef_posterior_(self) -> MultivariateT:
        """The slopes' joint posterior."""
        df, scale = self._noise()
        upper = r_factor(self._uncertainty.root.T)
        return MultivariateT(self.coef_, Covariance.from_cholesky(scale * upper.T * np.sign(upper.diagonal())), df)

    @property
    def intercept_posterior_(self) -> Any:
        """A Student's t. A model without an intercept has none."""
        df, scale = self._noise()
        centre, centre_error, root = self._uncertainty
        if centre_error == 0:
            raise AttributeError("There is no intercept_posterior_, as the model was fitted with fit_intercept=False.")
        error = describe_plane(np.append(centre, 0), centre_error, np.zeros((len(root), 1)), root, [scale], True)[3]
        return t(df, float(self.intercept_), error)

    @property
    def noise_variance_posterior_(self) -> Any:
        """An inverse gamma."""
        df, scale = self._noise()
        return invgamma(df / 2, scale=df / 2 * scale**2)


def _log_gamma_ratio(a: float, step: float) -> float:
    """log(gamma(a + step) / gamma(a)). The plain difference cancels under a prior that all but fixes the noise."""
    from probkern.stats._digamma import log_gamma_excess

    return math.lgamma(a + step) - math.lgamma(a) if a < step else log_gamma_excess(a, step) + step * math.log(a)


def _log_growth(root: float, added: float) -> float:
    """log(1 + (added / root)^2)"""
    return math.log1p((added / root) ** 2) if added < root else 2 * (math.log(math.hypot(root, added)) - math.log(root))
