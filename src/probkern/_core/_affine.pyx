"""An affine map of rows, as a scorer with a component per output."""
cimport numpy as cnp

from probkern._core._dispatch cimport dtype_of, kernels_for
from probkern._core._scoring cimport Scorer
from probkern._core._tiles cimport Tile

import numpy as np

cnp.import_array()


cdef class Affine(Scorer):
    """constants + matrix @ (x - centre). `matrix` is (n_outputs, n_features), and `centre` may be None."""

    def __cinit__(self, matrix, constants, centre, Py_ssize_t itemsize):
        self.kernels = kernels_for(itemsize)
        dtype = dtype_of(self.kernels)
        self.matrix = np.array(matrix, dtype, order="C")
        self.n_components, self.n_features = k, d = (<object>self.matrix).shape
        if k * d == 0 or np.shape(constants) != (k,) or not (centre is None or np.shape(centre) == (d,)):
            raise ValueError("Expected a constant per row of the matrix, and a centre as wide as it.")
        if centre is not None:
            self.centre, self.ones = np.array(centre, dtype), np.ones(d, dtype)
            if itemsize == 4:  # give back what rounding the centre lost
                constants = constants + (matrix * (self.centre - centre)).sum(axis=1)
        self.constants = np.array(constants, dtype)
        self.row_nanoseconds = 0.016 * k * d

    cdef void score(self, Tile* tile) noexcept nogil:
        if self.centre is None:
            self.apply(tile.x, tile.n_rows, tile.scores, tile.ahead)
            return
        self.kernels.standardize(tile.x, tile.n_rows, self.n_features, cnp.PyArray_DATA(self.centre),
                                 cnp.PyArray_DATA(self.ones), tile.work)
        self.apply(tile.work, tile.n_rows, tile.scores, tile.ahead and tile.ahead + (<char*>tile.x - <char*>tile.work))

    cdef void apply(self, const void* x, Py_ssize_t n_rows, void* out, Py_ssize_t ahead) noexcept nogil:
        """The map of a tile that is centred already."""
        self.kernels.apply_linear(x, n_rows, self.n_features, cnp.PyArray_DATA(self.matrix),
                                  cnp.PyArray_DATA(self.constants), self.n_components, out, ahead)
