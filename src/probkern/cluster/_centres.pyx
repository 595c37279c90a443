"""Cluster centres as a scorer."""
cimport numpy as cnp

from probkern._core._dispatch cimport kernels_for
from probkern._core._scoring cimport Scorer
from probkern._core._tiles cimport Tile
from probkern._core.ckernels cimport real

cnp.import_array()


cdef class Centres(Scorer):
    """Scores minus the squared distance to each centre, with columns weighed by `scales` if given."""

    def __cinit__(self, centres, scales, Py_ssize_t itemsize):
        cdef cnp.ndarray c = cnp.PyArray_FROMANY(centres, cnp.NPY_DOUBLE, 2, 2, cnp.NPY_ARRAY_CARRAY_RO)
        cdef Py_ssize_t k = cnp.PyArray_DIM(c, 0), d = cnp.PyArray_DIM(c, 1)
        cdef cnp.ndarray s = None
        if scales is not None:
            s = cnp.PyArray_FROMANY(scales, cnp.NPY_DOUBLE, 1, 1, cnp.NPY_ARRAY_CARRAY_RO)
        if k * d == 0 or (s is not None and cnp.PyArray_SIZE(s) != d):
            raise ValueError("Expected at least one centre, and one scale per column.")
        self.kernels, self.n_components, self.n_features = kernels_for(itemsize), k, d
        self.row_nanoseconds = 0.02 * k * d
        cdef cnp.npy_intp size = (k * d + k + 2 * d) * itemsize
        self.packed = cnp.PyArray_ZEROS(1, &size, cnp.NPY_BYTE, 0)
        self.points = cnp.PyArray_BYTES(self.packed)
        self.constants = self.points + k * d * itemsize
        self.offsets = self.constants + k * itemsize
        self.scales = self.offsets + d * itemsize
        cdef const double* scale_data = NULL if s is None else <double*>cnp.PyArray_DATA(s)
        if itemsize == 4:
            pack(self, <double*>cnp.PyArray_DATA(c), scale_data, <float*>self.points)
        else:
            pack(self, <double*>cnp.PyArray_DATA(c), scale_data, <double*>self.points)

    cdef void score(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t ahead
        cdef const void* x = self.standardized(tile, &ahead)
        self.kernels.score_distances(x, tile.n_rows, self.n_features, self.points, self.constants, -1,
                                     self.n_components, tile.scores, ahead)

    cdef void pick_best(self, Tile* tile) noexcept nogil:
        self.pick_two(tile, NULL)

    cdef void pick_two(self, Tile* tile, void* second) noexcept nogil:
        """As `pick_best`, and set the column `second` to the runners-up's scores."""
        cdef Py_ssize_t ahead
        cdef const void* x = self.standardized(tile, &ahead)
        self.kernels.nearest_centres(x, tile.n_rows, self.n_features, self.points, self.n_components, tile.values,
                                     second, tile.labels, ahead)

    cdef const void* standardized(self, Tile* tile, Py_ssize_t* ahead) noexcept nogil:
        cdef void* x = tile.work if self.standardizes else tile.x
        if self.standardizes:
            self.kernels.standardize(tile.x, tile.n_rows, self.n_features, self.offsets, self.scales, x)
        ahead[0] = tile.ahead and tile.ahead + (<char*>tile.x - <char*>x)
        return x


cdef void pack(Centres scorer, const double* centres, const double* scales, real* points) noexcept:
    """Measure from the point nearest to zero within the centres' range.

    Far from zero, that lets float32 place centres more finely than the data; and unlike the mean,
    it costs no digits to a cluster that lies at zero.
    """
    cdef Py_ssize_t j, k, d = scorer.n_features
    cdef double low, high
    cdef real offset, scale
    for j in range(d):
        low = high = centres[j]
        for k in range(scorer.n_components):
            low, high = min(low, centres[k * d + j]), max(high, centres[k * d + j])
        offset = 0 if real is double and scales == NULL else <real>min(max(low, 0), high)
        scale = 1 if scales == NULL else <real>scales[j]
        (<real*>scorer.offsets)[j], (<real*>scorer.scales)[j] = offset, scale
        scorer.standardizes |= offset != 0 or scale != 1
        for k in range(scorer.n_components):
            points[k * d + j] = <real>(centres[k * d + j] - offset) * scale
