"""An affine map of rows, as a scorer with a component per output."""
cimport cython
cimport numpy as cnp

from probkern._core._arrays cimport doubles, zeros
from probkern._core._convert cimport Strided, convert, is_ready
from probkern._core._dispatch cimport dtype_of, kernels_for
from probkern._core._jobs cimport Job
from probkern._core._rows cimport Rows
from probkern._core._scoring cimport Scorer
from probkern._core._tiles cimport Tile
from probkern._core.ckernels cimport CK_COLUMN_GROUP, ck_block, ck_kernels

import numpy as np

cnp.import_array()

cdef Py_ssize_t LEAST_TO_DOT = 7  # columns
cdef Py_ssize_t BLOCK_BYTES = 16 << 10  # of the rows, or of a column, that are taken at a time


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
        cdef bint by_columns = rows.lies_by_columns() or self.n_features == 1
        # A subclass may do more in `score`, which the dot products would skip.
        if (type(self) is Affine and self.n_components == 1 and out is None and rows.fill is None
                and rows.n_features == self.n_features and (by_columns or self.n_features >= LEAST_TO_DOT)):
            job = Dots.__new__(Dots)
            if job.collect(self, rows, by_columns):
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
    """One output, straight from the rows or the columns. It would not pay for a copy into tiles."""

    cdef Affine map
    cdef Rows rows
    cdef cnp.ndarray centre, out
    cdef double constant
    cdef Py_ssize_t chunk_rows, block_rows
    cdef bint by_columns, saw_nonfinite

    cdef bint collect(self, Affine map, Rows rows, bint by_columns) except -1:
        """Returns whether all results are finite."""
        cdef Py_ssize_t d = map.n_features, size = map.kernels.itemsize
        cdef cnp.npy_intp[2] shape = [rows.n_rows, 1]
        self.map, self.rows, self.by_columns = map, rows, by_columns
        self.constant = doubles(map.constants)[0] if size == 8 else (<float*>cnp.PyArray_DATA(map.constants))[0]
        self.centre = zeros(d) if map.centre is None else map.centre
        self.out = cnp.PyArray_EMPTY(2, shape, cnp.PyArray_TYPE(map.matrix), 0)
        self.block_rows = max(1, min(rows.n_rows, BLOCK_BYTES // size // (1 if by_columns else d)))
        self.reserve(self.block_rows * (CK_COLUMN_GROUP if by_columns else d) * size)
        self.chunk_rows = self.split(rows.n_rows, 0.02 * (d + 1) * size, self.block_rows)
        self.run()
        return not self.saw_nonfinite

    cdef void work(self, Py_ssize_t chunk, char* scratch, double* unused) noexcept nogil:
        cdef Py_ssize_t n, start = chunk * self.chunk_rows, stop = min(start + self.chunk_rows, self.rows.n_rows)
        cdef char* out
        while start < stop:
            n, out = min(stop - start, self.block_rows), cnp.PyArray_BYTES(self.out) + start * self.map.kernels.itemsize
            if not (self.of_columns(start, n, scratch, out) if self.by_columns
                    else self.of_rows(start, n, scratch, out)):
                self.saw_nonfinite = True
            start += n

    cdef bint of_rows(self, Py_ssize_t start, Py_ssize_t n, char* scratch, char* out) noexcept nogil:
        cdef Py_ssize_t d = self.map.n_features, size = self.map.kernels.itemsize
        cdef Strided part = self.rows.matrix
        part.data += start * part.run_stride
        cdef ck_block block = ck_block(<void*>part.data, part.run_stride // size)
        if not is_ready(part, size):
            convert(part, n, d, scratch, size)
            block = ck_block(scratch, d)
        return self.map.kernels.dot_rows(block, n, d, cnp.PyArray_DATA(self.centre), cnp.PyArray_DATA(self.map.matrix),
                                         self.constant, out)

    cdef bint of_columns(self, Py_ssize_t start, Py_ssize_t n, char* scratch, char* out) noexcept nogil:
        cdef const ck_kernels* kernels = self.map.kernels
        cdef Py_ssize_t j, count, first = 0, d = self.map.n_features, size = kernels.itemsize
        cdef const void* columns[CK_COLUMN_GROUP]
        cdef Strided column
        while first < d:
            count = min(d - first, <Py_ssize_t>CK_COLUMN_GROUP)
            for j in range(count):
                column = self.rows.column(first + j, start)
                columns[j] = column.data if is_ready(column, size) else scratch + j * n * size
                if not is_ready(column, size):
                    convert(column, 1, n, scratch + j * n * size, size)
            if not kernels.dot_columns(columns, count, n, cnp.PyArray_BYTES(self.centre) + first * size,
                                       cnp.PyArray_BYTES(self.map.matrix) + first * size,
                                       NULL if first else cnp.PyArray_DATA(self.map.constants), out):
                return False
            first += count
        return True
