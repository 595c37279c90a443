"""The log posteriors of regressions. Their likelihoods see standardised columns, and the samplers the data's own."""
cimport cython
from libc.math cimport INFINITY, fabs, log

from probkern._core._dispatch cimport kernels_for
from probkern._core.ckernels cimport CK_ALIGNMENT, CK_LOGISTIC, CK_POISSON, ceil_div, ck_glm_family, ck_kernels
from probkern.mcmc._densities cimport combine_rows
from probkern.mcmc._target cimport SUCCESS, Target

import numpy as np

cdef Py_ssize_t CACHED_BYTES = 1 << 20  # a larger tile is prefetched


cdef class Regression(Target):
    """Its scratch holds CK_ALIGNMENT bytes of work for each coefficient and one more, then two vectors of them."""

    cdef Py_ssize_t n_coefficients
    cdef const double[::1] centres, scales, prior_means, prior_inverse_sds
    cdef double offset, constant
    cdef bint prior_is_standardized
    cdef tuple arguments  # for pickling

    def __init__(self, units, prior, double constant):
        self.centres, self.scales, self.offset = units
        self.prior_means, self.prior_inverse_sds = prior.means, 1 / prior.sds
        self.prior_is_standardized = prior.is_standardized
        self.constant = constant + prior.log_peak(units)
        self.dim = self.n_coefficients = len(units.scales)
        self.scratch_size = (self.dim + 1) * CK_ALIGNMENT + 2 * self.dim * sizeof(double)

    cdef double likelihood(self, const double* standardized, double* slopes, const double* x, double* gradient,
                           char* work) noexcept nogil:
        """Write the slopes of the standardised coefficients, and the gradient of any unknowns past them."""
        return -INFINITY

    cdef double add_prior(self, const double* coefficients, double* slopes) noexcept nogil:
        cdef Py_ssize_t j
        cdef double z, square = 0
        for j in range(self.n_coefficients):
            z = (coefficients[j] - self.prior_means[j]) * self.prior_inverse_sds[j]
            slopes[j] -= z * self.prior_inverse_sds[j]
            square += z * z
        return -square / 2

    cdef int evaluate(self, const double* x, double* gradient, double* log_density, char* scratch) noexcept nogil:
        cdef Py_ssize_t j, n = self.n_coefficients
        cdef double* standardized = <double*>(scratch + (n + 1) * CK_ALIGNMENT)
        cdef double* slopes = standardized + n
        cdef double total, rise = 0
        for j in range(n):
            standardized[j] = x[j] * self.scales[j]
            rise += x[j] * self.centres[j]
        # The larger of the two is what cancels a large intercept, so it goes first.
        if fabs(rise) > fabs(self.offset):
            standardized[0] = standardized[0] + rise - self.offset
        else:
            standardized[0] = standardized[0] - self.offset + rise
        total = self.likelihood(standardized, slopes, x, gradient, scratch)
        if self.prior_is_standardized:
            total += self.add_prior(standardized, slopes)
        for j in range(n):
            gradient[j] = slopes[j] * self.scales[j] + slopes[0] * self.centres[j]
        if not self.prior_is_standardized:
            total += self.add_prior(x, gradient)
        log_density[0] = total + self.constant
        return SUCCESS


@cython.final
cdef class OnePass(Regression):
    """Logistic or Poisson regression, on a tile of the standardised columns and y."""

    cdef const ck_kernels* kernels
    cdef ck_glm_family family
    cdef const double[:, :, ::1] tile
    cdef Py_ssize_t n_rows, ahead

    def __init__(self, units, prior, double constant, design, y, bint is_poisson):
        super().__init__(units, prior, constant)
        self.kernels, self.family, self.n_rows = kernels_for(8), CK_POISSON if is_poisson else CK_LOGISTIC, len(y)
        columns = [*design.T, y, np.log(np.maximum(y, 1))] if is_poisson else [*design.T, y]
        self.tile = tile = _packed(columns, self.kernels.panel_rows)
        self.ahead = tile.strides[0] if tile.nbytes > CACHED_BYTES else 0
        self.arguments = units, prior, constant

    def __reduce__(self):
        """By rows, as the tile's layout is that of this processor."""
        rows, n = np.asarray(self.tile).mT.reshape(-1, self.tile.shape[1])[:self.n_rows], self.n_coefficients
        return OnePass, (*self.arguments, rows[:, :n], rows[:, n], self.family == CK_POISSON)

    cdef double likelihood(self, const double* standardized, double* slopes, const double* x, double* gradient,
                           char* work) noexcept nogil:
        return self.kernels.glm_likelihood(self.family, &self.tile[0, 0, 0], self.n_rows, self.n_coefficients,
                                           standardized, work, slopes, self.ahead)


def _packed(list columns, Py_ssize_t panel_rows):
    n_rows = len(columns[0])
    n_panels = ceil_div(n_rows, panel_rows)
    size = n_panels * len(columns) * panel_rows * sizeof(double)
    memory = np.empty(size + CK_ALIGNMENT, np.uint8)
    tile = memory[-memory.ctypes.data % CK_ALIGNMENT:][:size].view(np.float64).reshape(n_panels, -1, panel_rows)
    rows = np.arange(n_panels * panel_rows).reshape(n_panels, panel_rows).clip(max=n_rows - 1)
    for j, column in enumerate(columns):
        tile[:, j] = column[rows]
    return tile


@cython.final
cdef class LeastSquares(Regression):
    """Gaussian regression, from the R factor of the standardised columns and y. Its last unknown is sigma."""

    cdef const double[:, ::1] rows, columns  # of the factor, without y
    cdef const double[::1] targets
    cdef double n_rows, sigma_mean

    def __init__(self, units, prior, triangle, double n_rows, double sigma_mean):
        super().__init__(units, prior, -n_rows / 2 * log(2 * np.pi) - log(sigma_mean))
        n = self.n_coefficients
        self.rows, self.columns, self.targets = triangle[:, :n].copy(), triangle[:, :n].T.copy(), triangle[:, n].copy()
        self.dim, self.n_rows, self.sigma_mean = n + 1, n_rows, sigma_mean
        self.arguments = units, prior, triangle, n_rows, sigma_mean

    def __reduce__(self):
        return LeastSquares, self.arguments

    cdef double likelihood(self, const double* standardized, double* slopes, const double* x, double* gradient,
                           char* work) noexcept nogil:
        cdef Py_ssize_t i, n = self.n_coefficients
        cdef double z, square = 0, sigma = x[n], inverse = 1 / sigma
        cdef double* pulls = <double*>work
        combine_rows(&self.columns[0, 0], standardized, n, n + 1, pulls)
        for i in range(n + 1):
            z = (self.targets[i] - pulls[i]) * inverse
            pulls[i] = z * inverse
            square += z * z
        combine_rows(&self.rows[0, 0], pulls, n + 1, n, slopes)
        gradient[n] = (square - self.n_rows) * inverse - 1 / self.sigma_mean
        return -INFINITY if sigma <= 0 else -square / 2 - self.n_rows * log(sigma) - sigma / self.sigma_mean
