"""The likelihood of a normal whose mean and log scale are both linear in x, and the way up it."""

import math
from typing import NamedTuple

import numpy as np

from probkern._core._affine import Affine
from probkern._core.climbing import Run, Stop
from probkern._core.types import Floats
from probkern.regression._factors import factor_curvature
from probkern.regression._observations import Observations
from probkern.regression._search import Search
from probkern.regression._solving import PASS_ERROR, SPACING, Solution
from probkern.regression._summary import Summary
from probkern.regression._triangles import lengths, residual_lengths, solve_triangle

LONGEST_STEP = 2.0  # in the root mean square of the rows' log scales
LEAST_CURVATURE = 1e-12
LEAST_GAIN = 1e-15  # less than this is lost in the rounding of the objective
TRUSTED_SLOPE = 1e-11  # where scales span many orders, that rounding can hide the gain of so short a step
LEAST_ROWS_PER_COLUMN = 8  # to search by slopes: with fewer, a bold step might find a collapse
MOST_SEARCH_STEPS = 60
FEW_COLUMNS, FEW_PRODUCTS = 10, 4e6  # per pass. Up to either, Newton starts afresh after a search that failed
LEAST_SLOPE = {4: 1e-11, 8: 1e-15}  # by itemsize. The search ends on a step of its root, in standard deviations of y
FUNNEL_TOL = 1e-10  # after such a search, a looser tol would take slow progress for a maximum
LEAST_SCALE = 1e-150  # for a y that is all zeros


class Point(NamedTuple):
    """Parameters in the coordinates of a `Likelihood`, and what one pass found there."""

    mean: Floats
    log_scale: Floats
    objective: float  # the mean log likelihood
    triangle: Floats  # the R factor of [u / s, u z], for weights that sum to 1; at a summit, of u / s alone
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
        self.data, self.centre, self.root_weight = data, summary.centre, root_weight

        # Rows of coefficients on [1, x - centre]: one for each column of u, and last the least-squares fit.
        self.basis = np.zeros((start.rank + 2, 1 + d))
        shift = summary.triangle[0, 1:] / summary.triangle[0, 0]  # from the centre to the means
        with np.errstate(over="ignore", invalid="ignore"):  # `climb` reports it
            self.basis[1:-1, 1:], self.basis[-1, 1:] = start.root.T * root_weight, start.coefficients[:, 0]
            self.basis[:, 0] = self.basis[:, 1:].dot(-shift[:d])
        self.basis[0, 0] = 1
        self.basis[-1, 0] += shift[d]

        rounding = PASS_ERROR[8] * lengths(problem.triangle)[d] / root_weight
        self.least_scale = rounding + SPACING[8] * abs(problem.centre[d]) or LEAST_SCALE
        self.unit = max(residual_lengths(problem.triangle, start.coefficients)[0] / root_weight, self.least_scale)

    def _mapped(self, rows: Floats) -> Affine:
        return Affine(rows[:, 1:], rows[:, 0], self.centre[:-1], 8)

    def climb(self, stop: Stop) -> Run[Point]:
        """By slopes alone, whose passes are far cheaper, and by Newton's steps where that does not reach the top."""
        features, targets, _ = self.data
        p, objectives = len(self.basis) - 1, []
        mean = log_scale = np.zeros(p)
        if features.n_usable > LEAST_ROWS_PER_COLUMN * p:
            search = Search(features, targets, self.basis, self.centre, self.unit, self.least_scale)
            # A Newton step that gains tol leaves about its square to gain.
            least_slope = max(min(stop.tol, 1) ** 2, LEAST_SLOPE[max(features.itemsize, targets.itemsize)])
            is_summit = search.climb(least_slope, min(stop.max_iter, MOST_SEARCH_STEPS), LONGEST_STEP)
            # A search that fails may end deep in a funnel, where Newton's steps are so short that they seem to settle.
            is_costly = p > FEW_COLUMNS and features.n_usable * p * p > FEW_PRODUCTS
            if is_summit or (is_costly and not search.has_collapsed):
                (mean, log_scale), objectives = search.parameters, search.objectives
            if is_summit and p == self.basis.shape[1]:
                return Run(self._summit(mean, log_scale, objectives[-1]), objectives, converged=True)
            if not is_summit:
                stop = stop._replace(tol=min(stop.tol, FUNNEL_TOL))
        first = self.at(mean, log_scale)
        if not np.isfinite(first.triangle).all():
            raise ValueError("X or y varies too little for float64 to hold one over its spread. Rescale it.")
        run = Run(first, [min(each, first.objective) for each in objectives], first.objective)
        run.climb(self.step, stop)
        return run

    def _summit(self, mean: Floats, log_scale: Floats, objective: float) -> Point:
        """For features of full rank, whose basis is a triangle."""
        p, log_precisions = len(mean), self._mapped(-2 * log_scale[None].dot(self.basis[:-1]))
        weighted = Summary.of(self.data, 8, log_precisions).about(self.centre)
        return Point(mean, log_scale, objective, weighted[:p, :p].dot(self.basis[:p].T / self.root_weight), False)

    def at(self, mean: Floats, log_scale: Floats) -> Point:
        features, targets, _ = self.data
        basis = self._mapped(self.basis)
        triangle, peak = factor_curvature(features, targets, basis, self.centre[-1], self.unit, mean, log_scale)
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
                if trial.objective > point.objective - (TRUSTED_SLOPE if slope < TRUSTED_SLOPE else 0):
                    return (objective := max(trial.objective, point.objective)), trial._replace(objective=objective)
                mean, log_scale, slope = mean / 2, log_scale / 2, slope / 2
        return point.objective, point

    def planes(self, point: Point) -> tuple[Plane, Plane]:
        """The mean and the log scale in the data's units, with errors from the expected information."""
        p, about_origin = len(point.mean), self.basis.T.copy()
        about_origin[0] -= self.centre[:-1].dot(about_origin[1:])
        conversion = about_origin[:, :p]
        mean = about_origin[:, p] + conversion.dot(self.unit * point.mean)
        mean[0] += self.centre[-1]
        mean_root = conversion.dot(solve_triangle(point.triangle, p)[1])
        log_scale = conversion.dot(point.log_scale)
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
    mean = solve_triangle(np.column_stack([a, b[:, 0] - 2 * b @ log_scale]), p)[0][:, 0]
    return mean, log_scale, float(b[:, 0] @ b[:, 0] + gradient @ log_scale)
