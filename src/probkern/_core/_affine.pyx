"""An affine map of rows, as a scorer with a component per output."""
cimport cython
cimport numpy as cnp

from probkern._core._arrays cimport zeros
from probkern._core._convert cimport Strided, convert, is_ready
from probkern._core._dispatch cimport dtype_of, kernels_for
from probkern._core._jobs cimport Job
from probkern._core._rows cimport Rows
from probkern._core._scoring cimport Scorer
from probkern._core._tiles cimport Tile
from probkern._core.ckernels cimport CK_COLUMN_GROUP, ck_block, round_up

import numpy as np

cnp.import_array()

cdef Py_ssize_t LEAST_TO_DOT = 7  # columns
cdef Py_ssize_t BLOCK_BYTES = 16 << 10  # of the rows, or of a column, that are taken at a time
cdef Py_ssize_t CONVERTED_BYTES = 4 << 10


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
        self.constants, self.origin = np.array(constants, dtype), zeros(d) if centre is None else self.centre
        self.is_lower = k == d > 16 and self.matrix[0, d - 1] == 0 and not np.triu(self.matrix, 1).any()
        self.row_nanoseconds = (0.008 if self.is_lower else 0.016) * k * d

    def scores(self, Rows rows not None, cnp.ndarray out=None, bint refuse_nonfinite=False,
               bint infinite_as_nan=False):
        cdef Dots job
        if out is None and self.suits_dots(rows):
            job = Dots.__new__(Dots)
            if job.collect(self, rows):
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
        self.kernels.apply_linear(x, n_rows, self.n_features, cnp.PyArray_DATA(self.matrix), self.is_lower,
                                  cnp.PyArray_DATA(self.constants), self.n_components, out, ahead)

    cdef bint suits_dots(self, Rows rows) noexcept:
        """One output does not pay for a copy into tiles. A subclass may do more in `score`, which `dots` would skip."""
        return (type(self) is Affine and self.n_components == 1 and rows.fill is None
                and rows.n_features == self.n_features and (rows.loads_by_columns or self.n_features >= LEAST_TO_DOT))

    cdef bint dots(self, Rows rows, Py_ssize_t start, Py_ssize_t n, char* scratch, void* out) noexcept nogil:
        """Straight from some rows. Returns whether all are finite. `scratch` holds them, or CK_COLUMN_GROUP columns."""
        if rows.loads_by_columns:
            return dots_of_columns(self, rows, start, n, scratch, out)
        cdef Py_ssize_t count, d = self.n_features, size = self.kernels.itemsize
        cdef bint is_finite = True, converts = not is_ready(rows.matrix, size)
        cdef Strided part = rows.matrix
        cdef ck_block block = ck_block(scratch, d)
        cdef const void* centre = NULL if self.centre is None else cnp.PyArray_DATA(self.centre)
        part.data += start * part.run_stride
        while n > 0:  # short turns of converting keep the memory busy
            count = min(n, round_up(CONVERTED_BYTES // (d * size) + 1, 8)) if converts else n
            if converts:
                convert(part, count, d, scratch, size)
            else:
                block = ck_block(<void*>part.data, part.run_stride // size)
            is_finite &= self.kernels.dot_rows(block, count, d, centre, cnp.PyArray_DATA(self.matrix),
                                               cnp.PyArray_DATA(self.constants), out)
            part.data, out, n = part.data + count * part.run_stride, <char*>out + count * size, n - count
        return is_finite


cdef bint dots_of_columns(Affine map, Rows rows, Py_ssize_t start, Py_ssize_t n, char* scratch,
                          void* out) noexcept nogil:
    cdef Py_ssize_t j, count, first = 0, d = map.n_features, size = map.kernels.itemsize
    cdef const void* columns[CK_COLUMN_GROUP]
    cdef Strided column
    cdef bint is_finite = True
    while first < d:
        count = min(d - first, <Py_ssize_t>CK_COLUMN_GROUP)
        for j in range(count):
            column = rows.column(first + j, start)
            columns[j] = column.data if is_ready(column, size) else scratch + j * n * size
            if not is_ready(column, size):
                convert(column, 1, n, scratch + j * n * size, size)
        is_finite = map.kernels.dot_columns(columns, count, n, cnp.PyArray_BYTES(map.origin) + first * size,
                                            cnp.PyArray_BYTES(map.matrix) + first * size,
                                            NULL if first else cnp.PyArray_DATA(map.constants), out)
        first += count
    return is_finite


@cython.final
cdef class Dots(Job):
    cdef Affine map
    cdef Rows rows
    cdef cnp.ndarray out
    cdef Py_ssize_t chunk_rows, block_rows
    cdef bint saw_nonfinite

    cdef bint collect(self, Affine map, Rows rows) except -1:
        """Returns whether all results are finite."""
        cdef Py_ssize_t d = map.n_features, size = map.kernels.itemsize
        cdef cnp.npy_intp[2] shape = [rows.n_rows, 1]
        self.map, self.rows, self.out = map, rows, cnp.PyArray_EMPTY(2, shape, cnp.PyArray_TYPE(map.matrix), 0)
        self.block_rows = round_up(BLOCK_BYTES // size // (1 if rows.loads_by_columns else d) + 1, 8)
        self.reserve(min(rows.n_rows, self.block_rows) * (CK_COLUMN_GROUP if rows.loads_by_columns else d) * size)
        self.chunk_rows = self.split(rows.n_rows, 0.02 * (d + 1) * size, self.block_rows)
        self.run()
        return not self.saw_nonfinite

    cdef void work(self, Py_ssize_t chunk, char* scratch, double* unused) noexcept nogil:
        cdef Py_ssize_t start = chunk * self.chunk_rows, stop = min(start + self.chunk_rows, self.rows.n_rows)
        while start < stop:
            if not self.map.dots(self.rows, start, min(stop - start, self.block_rows), scratch,
                                 cnp.PyArray_BYTES(self.out) + start * self.map.kernels.itemsize):
                self.saw_nonfinite = True
            start += self.block_rows
