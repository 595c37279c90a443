"""Laplace approximations of regressions' posteriors, from which their chains start."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from probkern._core.threads import serial_blas
from probkern._core.types import Floats
from probkern.mcmc._glm_units import Prior, Units
from probkern.mcmc._target import Target
from probkern.regression._summary import r_factor
from probkern.stats._cholesky import invert_lower

MOST_STEPS = 30
FRACTIONS = 0.5 ** np.arange(40)  # of a step that went too far
CLOSE_ENOUGH = 0.1  # to the mode, in posterior standard deviations
MOST_FALL = 10  # of a start's log density from the mode's, per coefficient; a normal's is 1/2 on average


class Laplace(NamedTuple):
    """A normal distribution of the standardised coefficients, and a log-normal one of sigma if there is one."""

    target: Target
    units: Units
    mode: Floats
    root: Floats  # of the covariance, root @ root.T
    log_sigma: tuple[float, float] | None = None  # its mean and standard deviation

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        with serial_blas(len(self.mode)):
            steps = rng.standard_normal((n, len(self.mode))) @ self.root.T
        if self.log_sigma:
            return np.column_stack([self.units.restore(self.mode + steps), rng.lognormal(*self.log_sigma, n)])
        # Where the data bound a coefficient on one side only, a normal draw can land far up that wall.
        floor = self.target(self.units.restore(self.mode))[0] - MOST_FALL * len(self.mode)
        for step in steps:
            step[:] = _shortened(self.target, self.units, self.mode, step, floor)
        return self.units.restore(self.mode + steps)


def _shortened(target: Target, units: Units, point: Floats, step: Floats, floor: float) -> Floats:
    """The step, halved until the log density at its end is above `floor`."""
    trials = (fraction * step for fraction in FRACTIONS)
    return next((trial for trial in trials if target(units.restore(point + trial))[0] > floor), 0 * step)


def by_newton(
    target: Target, units: Units, prior: Prior, design: Floats, height: float, row_sds: Callable[[Floats], Floats]
) -> Laplace:
    """From an intercept of `height`. `row_sds` gives the standard deviation of y at a linear predictor."""
    mode, jacobian = np.append(height, np.zeros(target.dim - 1)), units.jacobian
    prior_rows = prior.as_rows(units)[:, :-1]
    for _ in range(MOST_STEPS):
        factor = r_factor(np.vstack([design * row_sds(np.einsum("ij,j", design, mode))[:, None], prior_rows]))
        log_density, gradient = target(units.restore(mode))
        with serial_blas(target.dim):
            root = invert_lower(factor.T).T
            white = gradient @ jacobian @ root
            step = _shortened(target, units, mode, root @ white, log_density)
        mode = mode + step
        if np.linalg.norm(white) < CLOSE_ENOUGH or not step.any():
            break
    return Laplace(target, units, mode, root)


def by_ridge(target: Target, units: Units, prior: Prior, triangle: Floats, n_rows: int, sigma: float) -> Laplace:
    """EM from `sigma`, with the coefficients as the missing data."""
    prior_rows = prior.as_rows(units)
    for _ in range(MOST_STEPS):
        rows = triangle / sigma
        factor = r_factor(np.vstack([rows, prior_rows]))
        with serial_blas(target.dim):
            root = invert_lower(factor[:-1, :-1].T).T
            mode = root @ factor[:-1, -1]
            n_fitted = np.square(rows[:, :-1] @ root).sum()
            growth = math.sqrt((np.square(rows @ np.append(mode, -1)).sum() + n_fitted) / n_rows)
        sigma *= growth
        if abs(growth - 1) < CLOSE_ENOUGH / math.sqrt(n_rows):
            break
    return Laplace(target, units, mode, root, (math.log(sigma), 1 / math.sqrt(2 * max(n_rows - n_fitted, 1))))
