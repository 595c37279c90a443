"""The likelihood of a normal whose mean and log scale are both linear in x, and Newton's way up it."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from probkern._core._affine import Affine
from probkern._core.types import Floats
from probkern.regression._observations import Observations
from probkern.regression._passes import factor_curvature, sum_slopes
from probkern.regression._solving import PASS_ERROR, SPACING, Solution, back_substitute, residual_lengths
from probkern.regression._summary import Summary, lengths

LONGEST_STEP = 2.0  # in the root mean square of the rows' log scales
LEAST_CURVATURE = 1e-12
LEAST_GAIN = 1e-15  # less than this is lost in the rounding of the objective
# Cheap passes pay from this many columns and products per pass. With fewer rows, a bold step might find a collapse.
LEAST_COLUMNS, LEAST_PRODUCTS, LEAST_ROWS_PER_COLUMN = 10, 4e6, 20
LEAST_SCALE = 1e-150  # for a y that is all zeros


class Point(NamedTuple):
    """Parameters in the coordinates of a `Likelihood`, and what one pass found there."""

    mean: Floats
    log_scale: Floats
    objective: float  # the mean log likelihood
    triangle: Floats  # the R factor of [u / s, u z], for weights that sum to 1
    has_collapsed: bool  # whether some row's scale s is down to the rounding of y


class Plane(NamedTuple):
    """The intercept comes first."""

    coefficients: Floats
    errors: Floats


class Likelihood:
    """Works in coordinates where the columns u of [1, x] are orthonormal, and least squares is the origin.

    So the units, offsets and collinearity of the data are gone before the first step.
    """

    def __init__(self, data: Observations, summary: Summary, start: Solution) -> None:
        d, root_weight, problem = data.features.n_features, math.sqrt(summary.weight), summary.centred(True)
        self.data, self.centre, self.slopes = data, problem.centre, start.coefficients[:, 0]
        self.axes, self.root_weight = start.root * root_weight, root_weight

        matrix, shift = np.vstack([np.zeros(d), self.axes.T, self.slopes]), summary.shift
        constants = np.concatenate([[1], np.zeros(start.rank), shift[d:]]) - matrix @ shift[:d]
        self.matrix, self.constants, self.x_centre = matrix, constants, summary.centre[:d]
        self.basis, self.y_centre = Affine(matrix, constants, summary.centre[:d], 8), summary.centre[d]

        rounding = PASS_ERROR[8] * lengths(problem.triangle)[d] / root_weight
        self.least_scale = rounding + SPACING[8] * abs(self.centre[d]) or LEAST_SCALE
        self.unit = max(residual_lengths(problem.triangle, start.coefficients)[0] / root_weight, self.least_scale)

    def start(self) -> Point:
        """Least squares or, with many columns, the end of a search by slopes, whose passes are far cheaper."""
        zeros, features = np.zeros(p := 1 + self.axes.shape[1]), self.data.features
        if p > LEAST_COLUMNS and features.n_usable > max(LEAST_ROWS_PER_COLUMN * p, LEAST_PRODUCTS / p**2):
            from scipy.optimize import minimize

            options: Any = {"maxfun": 40, "ftol": 0, "gtol": 5e-9, "maxls": 3}
            found = minimize(self._loss_and_slope, np.zeros(2 * p), jac=True, method="L-BFGS-B", options=options)
            if found.fun < 0.5 and not (near := self.at(found.x[:p], found.x[p:] / math.sqrt(2))).has_collapsed:
                return near
        return self.at(zeros, zeros)

    @np.errstate(all="ignore")
    def _loss_and_slope(self, parameters: Floats) -> tuple[float, Floats]:
        """Minus the objective, but for a constant. The log scale is stretched, so that all curvatures are near 1."""
        features, targets, _ = self.data
        mean, log_scale = parameters.reshape(2, -1) / [[1], [math.sqrt(2)]]
        mixes = np.array([[*self.unit * mean, 1], [*-log_scale, 0]])
        planes = Affine(mixes @ self.matrix, mixes @ self.constants - [0, math.log(self.unit)], self.x_centre, 8)
        sums = sum_slopes(features, targets, planes, self.y_centre) / features.total_weight
        along_mean, squares = sums[:, :1] * self.constants[:-1] + sums[:, 1:] @ self.matrix[:-1].T
        loss, squares[0] = log_scale[0] + squares[0] / 2, squares[0] - 1
        return loss if np.isfinite(sums).all() else math.inf, -np.append(self.unit * along_mean, squares / math.sqrt(2))

    def at(self, mean: Floats, log_scale: Floats) -> Point:
        features, targets, _ = self.data
        triangle, peak = factor_curvature(features, targets, self.basis, self.y_centre, self.unit, mean, log_scale)
        triangle /= math.sqrt(features.total_weight)
        z = lengths(triangle[:, len(mean), None]).item() if np.isfinite(triangle).all() else math.inf
        objective = -log_scale[0] - math.log(math.sqrt(2 * math.pi) * self.unit) - z * z / 2
        return Point(mean, log_scale, float(objective), triangle, bool(peak >= self.unit / self.least_scale))

    def step(self, point: Point) -> tuple[float, Point]:
        """Newton's step, halved until it gains. The point stays if no step does."""
        if not point.has_collapsed:
            mean, log_scale, slope = newton_step(point)
            while slope > LEAST_GAIN:
                trial = self.at(point.mean + mean, point.log_scale + log_scale)
                if trial.objective > point.objective:
                    return trial.objective, trial
                mean, log_scale, slope = mean / 2, log_scale / 2, slope / 2
        return point.objective, point

    def planes(self, point: Point) -> tuple[Plane, Plane]:
        """The mean and the log scale in the data's units, with errors from the expected information."""
        p = len(point.mean)
        conversion = np.vstack([np.append(1, -self.centre[:-1] @ self.axes), np.insert(self.axes, 0, 0, axis=1)])
        mean = np.append(self.centre[-1] - self.centre[:-1] @ self.slopes, self.slopes)
        mean += self.unit * (conversion @ point.mean)
        mean_root = conversion @ back_substitute(point.triangle[:p, :p], np.eye(p))
        log_scale = conversion @ point.log_scale
        log_scale[0] += math.log(self.unit)
        return (
            Plane(mean, lengths(mean_root.T) * self.unit / self.root_weight),
            Plane(log_scale, lengths(conversion.T) / (math.sqrt(2) * self.root_weight)),
        )


def newton_step(point: Point) -> tuple[Floats, Floats, float]:
    """The steps of the mean and the log scale, and the objective's slope along them.

    With the triangle [[A, B], [0, C]], minus the Hessian is [[A'A, 2 A'B], [2 B'A, 2 B'B + 2 C'C]].
    Eliminating the mean leaves 2 (C'C - B'B). Where that is not positive, its absolute value still leads uphill.
    """
    p = len(point.mean)
    a, b, c = point.triangle[:p, :p], point.triangle[:p, p:], point.triangle[p:, p:]
    reduced = c.T @ c - b.T @ b
    gradient = reduced[0] - np.eye(p)[0]  # u starts with 1, so u z holds z itself
    curvatures, axes = np.linalg.eigh(2 * reduced)
    log_scale = axes @ (gradient @ axes / np.maximum(np.abs(curvatures), LEAST_CURVATURE))
    log_scale /= max(1.0, float(np.linalg.norm(log_scale)) / LONGEST_STEP)
    mean = back_substitute(a, b[:, 0] - 2 * b @ log_scale)
    return mean, log_scale, float(b[:, 0] @ b[:, 0] + gradient @ log_scale)
