"""Cholesky factors and their inverses, for a stack of covariance matrices."""
cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, fabs, log, sqrt
from scipy.linalg.cython_lapack cimport dpotrf

from probkern._core._arrays cimport doubles, packed_copy
from probkern._core._jobs cimport Job
from probkern._core._lapack cimport invert_triangle

import numpy as np

from probkern._core.threads import serial_blas

cnp.import_array()

# The largest |c[i, j] - c[j, i]| / sqrt(c[i, i] c[j, j]) that passes for rounding, in float32 too.
cdef double ASYMMETRY = 1e-6
SYMMETRY_TOLERANCE = ASYMMETRY


def factor(covariances):
    """For matrices (..., d, d), return `whiteners`, `log_dets` and `inflations`.

    A whitener is the inverse of the lower Cholesky factor. An inflation is the trace of the inverse
    correlation matrix, which is within a factor d of one over its least eigenvalue. It is infinite,
    and the rest is NaN, for a matrix that is not finite, symmetric and positive definite.
    """
    cdef cnp.ndarray matrices = cnp.PyArray_FROMANY(covariances, cnp.NPY_DOUBLE, 2, 0, cnp.NPY_ARRAY_CARRAY_RO)
    cdef int ndim = cnp.PyArray_NDIM(matrices)
    cdef cnp.npy_intp* shape = cnp.PyArray_DIMS(matrices)
    if shape[ndim - 1] != shape[ndim - 2] or shape[ndim - 1] == 0:
        raise ValueError(f"Expected square matrices, not shape {(<object>matrices).shape}.")
    cdef cnp.ndarray whiteners = cnp.PyArray_EMPTY(ndim, shape, cnp.NPY_DOUBLE, 0)
    cdef cnp.ndarray log_dets = cnp.PyArray_EMPTY(ndim - 2, shape, cnp.NPY_DOUBLE, 0)
    cdef cnp.ndarray inflations = cnp.PyArray_EMPTY(ndim - 2, shape, cnp.NPY_DOUBLE, 0)

    cdef Factoring job = Factoring.__new__(Factoring)
    job.d, job.n_matrices = shape[ndim - 1], cnp.PyArray_SIZE(log_dets)
    job.matrices, job.whiteners = <double*>cnp.PyArray_DATA(matrices), <double*>cnp.PyArray_DATA(whiteners)
    job.log_dets, job.inflations = <double*>cnp.PyArray_DATA(log_dets), <double*>cnp.PyArray_DATA(inflations)
    job.reserve(job.d * sizeof(double))
    job.chunk_size = job.split(job.n_matrices, 100 + job.d * job.d * (5 + 0.03 * job.d), 1)
    with serial_blas(job.d):
        job.run()
    return whiteners, log_dets, inflations


def invert_lower(triangles):
    """The inverse of each lower triangle (..., d, d), whose zeros must be in place."""
    cdef cnp.ndarray inverses = packed_copy(triangles, 2, 0)
    cdef int ndim = cnp.PyArray_NDIM(inverses)
    cdef Py_ssize_t m, d = cnp.PyArray_DIM(inverses, ndim - 1)
    if not 0 < d == cnp.PyArray_DIM(inverses, ndim - 2):
        raise ValueError(f"Expected square matrices, not shape {(<object>inverses).shape}.")
    with serial_blas(d):
        for m in range(cnp.PyArray_SIZE(inverses) // (d * d)):
            if not invert_triangle(doubles(inverses) + m * d * d, d, d, False):
                raise np.linalg.LinAlgError("Singular matrix")
    return inverses


@cython.final
cdef class Factoring(Job):
    cdef Py_ssize_t d, n_matrices, chunk_size
    cdef const double* matrices
    cdef double* whiteners
    cdef double* log_dets
    cdef double* inflations

    cdef void work(self, Py_ssize_t chunk, char* scratch, double* unused) noexcept nogil:
        cdef Py_ssize_t m, i, j, d = self.d
        cdef double* sd = <double*>scratch
        cdef double* whitener
        cdef double log_det, inflation
        for m in range(chunk * self.chunk_size, min((chunk + 1) * self.chunk_size, self.n_matrices)):
            whitener, log_det, inflation = self.whiteners + m * d * d, 0, 0
            if copy_lower(self.matrices + m * d * d, d, sd, whitener) and invert_factor(whitener, d):
                for i in range(d):
                    log_det -= 2 * log(whitener[i * d + i])
                    for j in range(i + 1):
                        inflation += (whitener[i * d + j] * sd[j]) * (whitener[i * d + j] * sd[j])
            if not 0 < inflation < INFINITY:
                log_det, inflation = NAN, INFINITY
                for i in range(d * d):
                    whitener[i] = NAN
            self.log_dets[m], self.inflations[m] = log_det, inflation


cdef bint copy_lower(const double* matrix, Py_ssize_t d, double* sd, double* lower) noexcept nogil:
    """Copy the mean of the two triangles, if they are close enough to be one."""
    cdef Py_ssize_t i, j
    cdef double gap
    for i in range(d):
        sd[i] = sqrt(matrix[i * d + i])
        for j in range(i + 1):
            gap = matrix[j * d + i] - matrix[i * d + j]
            if not fabs(gap) <= ASYMMETRY * sd[i] * sd[j]:
                return False
            lower[i * d + j] = matrix[i * d + j] + gap / 2
        for j in range(i + 1, d):
            lower[i * d + j] = 0
    return True


cdef bint invert_factor(double* lower, int d) noexcept nogil:
    # LAPACK reads by columns, so our lower triangle is its upper one.
    cdef int failed = 0
    dpotrf("U", &d, lower, &d, &failed)
    return not failed and invert_triangle(lower, d, d, False)
