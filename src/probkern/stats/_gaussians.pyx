"""Scorers for Gaussian components: constant - |W (x - mean)|^2 / 2."""
cimport cython
cimport numpy as cnp
from libc.math cimport fabs
from libc.stdlib cimport free, malloc

from probkern._core._arrays cimport doubles, packed
from probkern._core._dispatch cimport dtype_of, kernels_for
from probkern._core._scoring cimport Scorer
from probkern._core._tiles cimport Tile
from probkern._core.ckernels cimport round_up

import numpy as np

cnp.import_array()

# How far, in standard deviations, means may lie from their centre and still be whitened together.
# A whitened row carries about this many rounding errors.
cdef double SHARED_REACH_32 = 100, SHARED_REACH_64 = 1e4


cdef double largest(cnp.ndarray array) noexcept:
    cdef const double* values = doubles(array)
    cdef double peak = 0
    cdef Py_ssize_t i
    for i in range(cnp.PyArray_SIZE(array)):
        peak = max(peak, fabs(values[i]))
    return peak


def fits_float32(means, whiteners):
    """Whether float32 holds these parameters, with room to spare for their products."""
    cdef double whitening = largest(cnp.PyArray_FROMANY(whiteners, cnp.NPY_DOUBLE, 0, 0, cnp.NPY_ARRAY_CARRAY_RO))
    cdef double reach = largest(cnp.PyArray_FROMANY(means, cnp.NPY_DOUBLE, 0, 0, cnp.NPY_ARRAY_CARRAY_RO))
    return 1e-18 < whitening < 1e18 and reach < 1e18


def gaussian_scorer(means, whiteners, constants, bint diagonal, Py_ssize_t itemsize):
    """The fastest accurate scorer. Pass an `itemsize` of 4 only if `fits_float32`.

    `means` is (k, d) and `constants` (k,). `whiteners` is lower triangles (k, d, d), or (k, d) if
    `diagonal`; one whitener may serve all k.
    """
    cdef cnp.ndarray m = packed(means, 2), w = packed(whiteners, 3 - diagonal), c = packed(constants, 1)
    cdef Py_ssize_t k = cnp.PyArray_DIM(m, 0), d = cnp.PyArray_DIM(m, 1), n_whiteners = cnp.PyArray_DIM(w, 0)
    if (k * d == 0 or cnp.PyArray_SIZE(c) != k or n_whiteners not in (1, k) or cnp.PyArray_DIM(w, 1) != d
            or cnp.PyArray_DIM(w, 2 - diagonal) != d):
        raise ValueError("The shapes of the means, whiteners and constants disagree.")
    if n_whiteners < k and not diagonal and d > 4:
        centre = m.mean(axis=0, keepdims=True)
        white_means = np.einsum("kj,ij->ki", m - centre, whiteners[0])  # einsum, as the BLAS would use threads
        if largest(white_means) < (SHARED_REACH_32 if itemsize == 4 else SHARED_REACH_64):
            return TiedGaussians(Gaussians(centre, w, c, False, itemsize), white_means, c)
    return Gaussians(m, w, c, diagonal, itemsize)


@cython.final
cdef class Gaussians(Scorer):
    cdef char* packed
    cdef bint diagonal

    def __cinit__(self, cnp.ndarray means, cnp.ndarray whiteners, cnp.ndarray constants, bint diagonal,
                  Py_ssize_t itemsize):
        self.kernels, self.diagonal = kernels_for(itemsize), diagonal
        self.n_components, self.n_features = cnp.PyArray_DIM(means, 0), cnp.PyArray_DIM(means, 1)
        cdef Py_ssize_t k, d = self.n_features, size = self.kernels.packed_size(d, diagonal)
        cdef Py_ssize_t step = 0 if cnp.PyArray_DIM(whiteners, 0) == 1 else d if diagonal else d * d
        self.row_nanoseconds = 0.016 * size * self.n_components
        self.packed = <char*>malloc(self.n_components * size * itemsize)
        if self.packed == NULL:
            raise MemoryError()
        for k in range(self.n_components):
            self.kernels.pack_gaussian(d, diagonal, doubles(means) + k * d, doubles(whiteners) + k * step,
                                       doubles(constants)[k], self.packed + k * size * itemsize)

    def __dealloc__(self):
        free(self.packed)

    cdef void score(self, Tile* tile) noexcept nogil:
        self.kernels.score_gaussians(tile.x, tile.n_rows, self.n_features, self.diagonal, self.packed,
                                     self.n_components, tile.work, tile.scores, tile.ahead)


@cython.final
cdef class TiedGaussians(Scorer):
    """Whitens a row once, and measures plain distances to the whitened means."""

    cdef Gaussians shared
    cdef cnp.ndarray white_means, constants

    def __cinit__(self, Gaussians shared, white_means, constants):
        self.shared, self.kernels = shared, shared.kernels
        self.n_components, self.n_features = white_means.shape
        self.row_nanoseconds = shared.row_nanoseconds + 0.02 * white_means.size
        self.white_means = np.ascontiguousarray(white_means, dtype_of(self.kernels))
        self.constants = np.ascontiguousarray(constants, dtype_of(self.kernels))

    cdef void score(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t d = self.n_features, padded_rows = round_up(tile.n_rows, self.kernels.panel_rows)
        cdef char* white = <char*>tile.work
        self.kernels.whiten(tile.x, tile.n_rows, d, self.shared.packed,
                            white + padded_rows * d * self.kernels.itemsize, white, tile.ahead)
        self.kernels.score_distances(white, tile.n_rows, d, cnp.PyArray_DATA(self.white_means),
                                     cnp.PyArray_DATA(self.constants), -0.5, self.n_components, tile.scores, 0)
