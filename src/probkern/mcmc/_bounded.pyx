"""A target on bounded coordinates, seen from coordinates that are free."""
cimport cython
from libc.math cimport INFINITY, exp, fabs, log1p, nextafter

from probkern._core.ckernels cimport CK_ALIGNMENT, round_up
from probkern.mcmc._target cimport Target

import numpy as np


@cython.final
cdef class Bounded(Target):
    """x is low + exp(u), high - exp(u), or a logistic between the two. The density includes the Jacobian."""

    cdef Target inner
    cdef const double[:, ::1] bounds
    cdef double[:, ::1] inside  # the floats next to the bounds

    def __cinit__(self, Target inner not None, const double[:, ::1] bounds not None):
        if (bounds.shape[0], bounds.shape[1]) != (inner.dim, 2):
            raise ValueError("Expected a (low, high) pair per coordinate.")
        self.inner, self.bounds, self.dim, self.needs_gil = inner, bounds, inner.dim, inner.needs_gil
        self.inside = np.empty((self.dim, 2))
        for i in range(self.dim):
            self.inside[i, 0], self.inside[i, 1] = nextafter(bounds[i, 0], INFINITY), nextafter(bounds[i, 1], -INFINITY)
        self.scratch_size = inner.scratch_size + round_up(3 * self.dim * sizeof(double), CK_ALIGNMENT)

    cdef double place(self, const double* u, double* x, double* slopes, double* pulls) noexcept nogil:
        """Set x, dx/du and the gradient of the log Jacobian, and return that log up to a constant."""
        cdef Py_ssize_t i
        cdef double low, high, power, share, log_jacobian = 0
        for i in range(self.dim):
            low, high = self.bounds[i, 0], self.bounds[i, 1]
            if low == -INFINITY and high == INFINITY:
                x[i], slopes[i], pulls[i] = u[i], 1, 0
                continue
            if low == -INFINITY or high == INFINITY:
                slopes[i] = exp(u[i]) if high == INFINITY else -exp(u[i])
                x[i], pulls[i] = (low if high == INFINITY else high) + slopes[i], 1
                log_jacobian += u[i]
            else:  # from the nearer bound, so that both are resolved alike
                power = exp(-fabs(u[i]))
                share = power / (1 + power)
                x[i] = low + (high - low) * share if u[i] < 0 else high - (high - low) * share
                slopes[i], pulls[i] = (high - low) * share * (1 - share), 1 - 2 * share if u[i] < 0 else 2 * share - 1
                log_jacobian -= fabs(u[i]) + 2 * log1p(power)
            x[i] = min(max(x[i], self.inside[i, 0]), self.inside[i, 1])
        return log_jacobian

    cdef int evaluate(self, const double* u, double* gradient, double* log_density, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, d = self.dim
        cdef double* x = <double*>scratch
        cdef double log_jacobian = self.place(u, x, x + d, x + 2 * d)
        cdef char* rest = scratch + self.scratch_size - self.inner.scratch_size
        cdef int status = self.inner.evaluate(x, gradient, log_density, rest)
        log_density[0] += log_jacobian
        for i in range(d):
            gradient[i] = gradient[i] * x[d + i] + x[2 * d + i]
        return status

    cdef object failure(self):
        return self.inner.failure()

    def constrain(self, double[:, ::1] points not None):
        """Turn free points into bounded ones in place. Returns the log Jacobians that `evaluate` adds."""
        if points.shape[1] != self.dim:
            raise ValueError("Expected points of this target.")
        cdef double[:, ::1] work = np.empty((3, self.dim))
        cdef double[::1] logs = np.empty(points.shape[0])
        cdef Py_ssize_t r
        for r in range(points.shape[0]):
            work[0, :] = points[r]
            logs[r] = self.place(&work[0, 0], &points[r, 0], &work[1, 0], &work[2, 0])
        return logs.base

    def free(self, x):
        """The inverse, for points strictly inside."""
        low, high = np.asarray(self.bounds).T
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            above, below = np.log(x - low), np.log(high - x)
            return np.where(np.isfinite(low), above - np.where(np.isfinite(high), below, 0),
                            np.where(np.isfinite(high), below, x))
