"""An affine map of rows, as a scorer with a component per output."""
cimport cython
cimport numpy as cnp

from probkern._core._arrays cimport empty, zeros
from probkern._core._convert cimport Strided, convert, is_ready
from probkern._core._dispatch cimport dtype_of, kernels_for
from probkern._core._jobs cimport Job
from probkern._core._rows cimport Rows
from probkern._core._scoring cimport Scorer
from probkern._core._tiles cimport Tile
from probkern._core.ckernels cimport ck_block

import numpy as np

cnp.import_array()

cdef Py_ssize_t LEAST_TO_DOT = 12  # columns
cdef Py_ssize_t BLOCK_VALUES = 2048  # converted at a time


cdef class Affine(Scorer):
    """constants + matrix @ (x - centre). `matrix` is (n_outputs, n_features), and `centre` may be None."""

    def __cinit__(self, matrix, constants, centre, Py_ssize_t itemsize):
        self.kernels = kernels_for(itemsize)
        dtype = dtype_of(self.kernels)
        self.matrix = np.array(matrix, dtype, order="C")
        self.n_components, self.n_features = k, d = (<object>self.matrix).shape
        constants = np.asarray(constants)
        if k * d == 0 or constants.shape != (k,) or not (centre is None or centre.shape == (d,)):
            raise ValueError("Expected a constant per row of the matrix, and a centre as wide as it.")
        if centre is not None:
            self.centre, self.ones = np.array(centre, dtype), np.empty(d, dtype)
            self.ones.fill(1)
            if itemsize == 4:  # give back what rounding the centre lost
                constants = constants + (matrix * (self.centre - centre)).sum(axis=1)
        self.constants = np.array(constants, dtype)
        self.row_nanoseconds = 0.016 * k * d

    def scores(self, Rows rows not None, cnp.ndarray out=None, bint refuse_nonfinite=False,
               bint infinite_as_nan=False):
        cdef Dots job
        # A subclass may do more in `score`, which the dot products would skip.
        if (type(self) is Affine and self.n_components == 1 and out is None
                and rows.n_features == self.n_features >= LEAST_TO_DOT and rows.fill is None
                and not rows.lies_by_columns()):
            job = Dots.__new__(Dots)
            job.map, job.rows, job.constant = self, rows, self.constants.item()
            job.centre = zeros(self.n_features) if self.centre is None else self.centre
            job.out = empty((rows.n_rows, 1), cnp.PyArray_TYPE(self.matrix))
            job.block_rows = 1 + BLOCK_VALUES // self.n_features
            job.reserve(job.block_rows * self.n_features * self.kernels.itemsize)
            job.chunk_rows = job.split(rows.n_rows, 0.02 * self.n_features * self.kernels.itemsize, 1)
            job.run()
            if not job.saw_nonfinite:
                return job.out
        return Scorer.scores(self, rows, out, refuse_nonfinite, infinite_as_nan)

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


@cython.final
cdef class Dots(Job):
    cdef Affine map
    cdef Rows rows
    cdef cnp.ndarray centre, out
    cdef double constant
    cdef Py_ssize_t chunk_rows, block_rows
    cdef bint saw_nonfinite

    cdef void work(self, Py_ssize_t chunk, char* scratch, double* unused) noexcept nogil:
        cdef Py_ssize_t start = chunk * self.chunk_rows, stop = min(start + self.chunk_rows, self.rows.n_rows)
        cdef Py_ssize_t n, d = self.map.n_features, size = self.map.kernels.itemsize
        cdef Strided part = self.rows.matrix
        cdef ck_block block
        while start < stop:
            part.data = self.rows.matrix.data + start * part.run_stride
            n, block = stop - start, ck_block(<void*>part.data, part.run_stride // size)
            if not is_ready(part, size):
                n, block = min(n, self.block_rows), ck_block(scratch, d)
                convert(part, n, d, scratch, size)
            if not self.map.kernels.dot_rows(block, n, d, cnp.PyArray_DATA(self.centre),
                                             cnp.PyArray_DATA(self.map.matrix), self.constant,
                                             cnp.PyArray_BYTES(self.out) + start * size):
                self.saw_nonfinite = True
            start += n
