"""The posterior of a generalised linear model, as a native target."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.arguments import BOOLEAN, one_of
from probkern._core.faults import require_finite
from probkern._core.intake import as_rows, real_array
from probkern._core.threads import serial_blas
from probkern._core.types import Floats, Table
from probkern.mcmc._glm_starts import Laplace, by_newton, by_ridge
from probkern.mcmc._glm_units import Prior, Units
from probkern.mcmc._links import LeastSquares, OnePass
from probkern.mcmc._native import Native
from probkern.regression._observations import Observations
from probkern.regression._summary import Summary
from probkern.regression._triangles import lengths
from probkern.stats._poisson import poisson

FAMILIES = one_of("gaussian", "logistic", "poisson")
LEAST_NOISE = 1e-14  # relative to the spread of y; less is the rounding of an exact fit


class GLM:
    """The posterior of a "gaussian", "logistic" or "poisson" regression of y on X. It needs no `init`.

    The unknowns are the intercept, a coefficient per column, and for "gaussian" the noise's standard deviation
    sigma, all in the data's own units. Poisson regression has the log link.

    The default prior is weak, and follows the data's units and offsets. With s = sd(y) for "gaussian" and 1
    otherwise, these are independent:

    - the coefficient of column j is N(0, (2.5 s / sd(X[:, j]))^2);
    - the linear predictor at the columns' means is N(m, (2.5 s)^2), where m is mean(y) for "gaussian", 0 for
      "logistic", and log((sum(y) + 1/2) / n) for "poisson";
    - sigma is exponential with mean s.

    Each sd divides by n. Without an intercept, it is the root mean square instead. Where a column's is 0, the size
    of its one value stands in, or else 1.

    `prior=stats.norm(loc, scale)` replaces the first two by independent normals on the coefficients as they are
    reported. `loc` and `scale` are numbers, or have an entry per coefficient, the intercept's first.
    """

    def __init__(
        self, X: Table, y: ArrayLike, family: str = "logistic", fit_intercept: bool = True, *, prior: Any = None
    ) -> None:
        FAMILIES.check("family", family)
        BOOLEAN.check("fit_intercept", fit_intercept)
        data = _checked_data(X, y)
        columns = data.features.names or [f"beta[{j}]" for j in range(data.features.n_features)]
        self._names = ["intercept"] * bool(fit_intercept) + list(columns) + ["sigma"] * (family == "gaussian")
        for name in ("intercept", "sigma"):
            if self._names.count(name) > 1:
                raise ValueError(f"X has a column named {name!r}, as is one of the model's own unknowns. Rename it.")
        self._family, self._n_rows = family, data.features.n_rows
        if family == "gaussian":
            self._posterior = _gaussian(data, fit_intercept, prior)
        else:
            self._posterior = _discrete(data, fit_intercept, prior, is_poisson=family == "poisson")

    @property
    def dim(self) -> int:
        """The number of unknowns."""
        return len(self._names)

    @property
    def names(self) -> list[str]:
        """Of the unknowns, in order."""
        return list(self._names)

    def __call__(self, x: ArrayLike) -> tuple[float, Floats]:
        """The log of the likelihood times the prior, with their constants, and its gradient."""
        if (point := real_array(x, "x")).ndim > 1:
            raise ValueError(f"x must be one point of {self.dim} coordinates, not have shape {point.shape}.")
        return self._posterior.target(point)

    def __repr__(self) -> str:
        return f"<{self._family} GLM of {self._n_rows} rows, with {self.dim} unknowns>"

    def _native(self) -> Native:
        bounds = None
        if self._family == "gaussian":
            bounds = np.array([(-np.inf, np.inf)] * (self.dim - 1) + [(0, np.inf)])
        return Native(self._posterior.target, self._posterior.draw, bounds, self.names)


def _checked_data(X: Table, y: ArrayLike) -> Observations:
    data = Observations.of(as_rows(X), y, "GLM", multi_output=False)
    if data.features.n_rows == 0:
        raise ValueError("X has no rows, but GLM needs at least one.")
    for rows, name in [(data.features, "X"), (data.targets, "y")]:
        require_finite(rows, name, "Drop or impute such rows.")
    return data


def _standardized(data: Observations, fit_intercept: bool) -> tuple[Units, Floats]:
    """Units that centre y as well, and the R factor of the standardised columns and y."""
    summary = Summary.of(data, least_itemsize=8)
    centre, triangle, _ = summary.centred(fit_intercept)
    spreads = lengths(triangle)[:-1] / math.sqrt(summary.n_rows)
    centres, scales = centre[:-1], np.where(spreads > 0, spreads, np.where(centre[:-1], abs(centre[:-1]), 1))
    if fit_intercept:
        centres, scales, triangle = np.append(0, centres), np.append(1, scales), summary.about(centre)
    return Units(centres, scales, centre[-1]), triangle / np.append(scales, 1)


def _gaussian(data: Observations, fit_intercept: bool, given: object) -> Laplace:
    units, triangle = _standardized(data, fit_intercept)
    n_rows, length = data.features.n_rows, lengths(triangle)[-1]
    if length == 0 or _fits_exactly(triangle[:, :-1], triangle[:, -1] / length, n_rows):
        raise ValueError("y is constant or an exact linear function of X, so sigma has no posterior. It needs noise.")
    spread = length / math.sqrt(n_rows)
    prior = Prior.of(given, len(units.scales), 0, spread)
    return by_ridge(LeastSquares(units, prior, triangle, n_rows, spread), units, prior, triangle, n_rows, spread)


def _fits_exactly(columns: Floats, y: Floats, n_rows: int) -> bool:
    """With rows to spare, that is: as many independent columns as rows fit anything."""
    with serial_blas(len(y)):
        solution, _, rank, _ = np.linalg.lstsq(columns, y)
        return bool(rank < n_rows and np.linalg.norm(columns @ solution - y) < LEAST_NOISE)


def _discrete(data: Observations, fit_intercept: bool, given: object, is_poisson: bool) -> Laplace:
    y = _checked_outcomes(data, is_poisson)
    units = _standardized(data, fit_intercept)[0]._replace(offset=0.0)
    design = np.ones((len(y), len(units.scales)), order="F")
    design[:, int(fit_intercept) :] = data.features.take(slice(0, len(y)))
    design -= units.centres
    design /= units.scales
    height = math.log((y.sum() + 0.5) / len(y)) if is_poisson and fit_intercept else 0
    prior = Prior.of(given, len(units.scales), height, 1)
    perfect_fit = poisson.loglik(y, y) if is_poisson else 0
    target = OnePass(units, prior, perfect_fit, design, y, is_poisson)
    return by_newton(target, units, prior, design, height, _poisson_sds if is_poisson else _bernoulli_sds)


def _checked_outcomes(data: Observations, is_poisson: bool) -> Floats:
    y = data.targets.take(slice(0, data.targets.n_rows))[:, 0]
    if len(faults := np.flatnonzero((y < 0) | (y != np.floor(y)) | (y > (np.inf if is_poisson else 1)))):
        needs = "Poisson regression needs whole numbers from 0" if is_poisson else "logistic regression needs 0 or 1"
        raise ValueError(f"y[{faults[0]}] is {y[faults[0]]:.15g}, but {needs}. Recode y, or choose another family.")
    return y


def _poisson_sds(log_rates: Floats) -> Floats:
    return np.exp(log_rates / 2)


def _bernoulli_sds(log_odds: Floats) -> Floats:
    root = np.exp(-abs(log_odds) / 2)
    return np.asarray(root / (1 + root * root))
