"""A caller's table of numbers, left where it lies and loaded tile by tile."""
cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, frexp, isinf, ldexp
from libc.stdint cimport int32_t
from libc.stdlib cimport free, llabs, malloc
from libc.string cimport memcpy, memset

from probkern._core._arrays cimport empty, is_real_array
from probkern._core._convert cimport FlatReader, Strided, convert, is_ready, strided
from probkern._core._dispatch cimport current_formulas, kernels_for
from probkern._core.ckernels cimport (CK_ALIGNMENT, CK_N_TYPES, ceil_div, ck_block, ck_kernels, ck_values, plain_values,
                                      real, round_up)

import numpy as np

cnp.import_array()

WEIGHTS_OVERFLOW = "The sum of the weights overflows float64. Divide them by a common factor."
cdef Py_ssize_t MOST_TILE_BYTES = 8 << 20


cdef Strided as_column(cnp.ndarray values, Py_ssize_t n_rows) except *:
    if cnp.PyArray_NDIM(values) != 1 or cnp.PyArray_DIM(values, 0) != n_rows:
        raise ValueError(f"Expected a column of {n_rows} values.")
    return strided(values, 0, cnp.PyArray_STRIDE(values, 0))


cdef inline Py_ssize_t natural_itemsize(Strided values) noexcept:
    return 4 if values.type_number == cnp.NPY_FLOAT else 8


cdef void fill_weights(real* weights, Strided source, Py_ssize_t start, Py_ssize_t n,
                       double scale) noexcept nogil:
    """Scales in float64, as the caller's weights may not fit float32."""
    cdef double[64] wide
    cdef Py_ssize_t i, count
    if source.data == NULL:
        for i in range(n):
            weights[i] = 1
        return
    source.data += start * source.stride
    while n > 0:
        count = min(n, 64)
        convert(source, 1, count, wide, 8)
        for i in range(count):
            weights[i] = <real>(wide[i] * scale)
        weights += count
        source.data += count * source.stride
        n -= count


@cython.final
cdef class Rows:
    """Rows of real numbers, with optional column names, weights and labels.

    `data` is a matrix or a list of columns; a vector is one row. `itemsize` is 4 if all of it is
    float32, and otherwise 8. Weights must already be checked. Tiles see them times `weight_scale`,
    a power of two that brings the largest near 1, and `total_weight` is on that scale. A label is the
    component that a row is known to belong to, or -1.
    """

    def __cinit__(self, data, names=None, weights=None, cnp.ndarray fill=None, labels=None):
        self.data, self.names, self.weights, self.fill, self.labels = data, names, weights, fill, labels
        if fill is not None:
            self.fillers = <double*>cnp.PyArray_DATA(fill)
        if isinstance(data, list):
            set_columns(self, data)
        else:
            set_matrix(self, data)
        plan_loads(self)
        self.weight_scale, self.total_weight = 1, self.n_rows
        if weights is not None and self.n_rows > 0:
            set_weights(self, weights)

    def __dealloc__(self):
        free(self.columns)
        free(self.direct)

    def __reduce__(self):
        return Rows, (self.data, self.names, self.weights, self.fill, self.labels)

    @property
    def is_weighted(self):
        return self.weights is not None

    @property
    def n_usable(self):
        """The rows that have weight."""
        return int(np.count_nonzero(self.weights)) if self.has_zero_weights else self.n_rows

    @property
    def labels_in_use(self):
        return [] if self.labels is None else np.unique(self.labels[self.labels >= 0]).tolist()

    def with_weights(self, weights):
        return self.sharing_tiles(Rows(self.data, self.names, weights, self.fill, self.labels))

    def with_labels(self, labels):
        return self.sharing_tiles(Rows(self.data, self.names, self.weights, self.fill, labels))

    def filled(self, values):
        """The same rows, which read as if each NaN were its column's entry of `values`."""
        return Rows(self.data, self.names, self.weights, np.full(self.n_features, values, np.float64), self.labels)

    def take(self, index):
        """A float64 copy of the rows that a slice or an index array selects."""
        if isinstance(self.data, list):
            block = np.stack([column[index] for column in self.data], axis=1, dtype=np.float64)
        else:
            block = np.array((self.data if self.data.ndim == 2 else self.data[None])[index], np.float64, order="C")
        return block if self.fill is None else np.where(np.isnan(block), self.fill, block)

    def subset(self, index):
        """A copy of these rows in their own precision, with their weights and labels."""
        weights, labels = [None if column is None else column[index] for column in (self.weights, self.labels)]
        return Rows(self.take(index).astype(f"f{self.itemsize}", copy=False), self.names, weights, None, labels)

    def packed(self):
        """The same rows as a plain matrix of floats, for many passes over a few rows."""
        dtype = f"f{self.itemsize}"
        matrix = np.stack(self.data, axis=1, dtype=dtype) if self.columns else np.ascontiguousarray(self.data, dtype)
        return self.sharing_tiles(Rows(matrix, self.names, self.weights, self.fill, self.labels))

    def keep_tiles(self, Py_ssize_t itemsize):
        """Before many passes in these floats. A table that fits the caches is then converted only once."""
        cdef const ck_kernels* kernels = kernels_for(itemsize)
        cdef Py_ssize_t i, step = 4 * kernels.panel_rows, row_bytes = self.n_features * itemsize
        cdef Py_ssize_t n_steps = ceil_div(self.n_rows, step)
        if self.tiles != NULL or n_steps * step * row_bytes > MOST_TILE_BYTES:
            return
        cdef cnp.ndarray memory = empty(((n_steps + 1) * step * row_bytes + CK_ALIGNMENT,), cnp.NPY_UINT8)
        cdef char* tiles = <char*>round_up(<Py_ssize_t>cnp.PyArray_DATA(memory), CK_ALIGNMENT)
        for i in range(n_steps):
            self.load(kernels, i * step, min(step, self.n_rows - i * step), tiles + i * step * row_bytes,
                      tiles + n_steps * step * row_bytes)
        self.tile_memory, self.tiles, self.tiled_for = memory, tiles, kernels

    cdef Rows sharing_tiles(self, Rows other):
        other.tile_memory, other.tiles, other.tiled_for = self.tile_memory, self.tiles, self.tiled_for
        return other

    # As `Blocks` has them, of which these rows are the case of one block.

    def map(self, function, *arguments):
        return [function(self, *arguments)]

    def sum(self, function, *arguments):
        return function(self, *arguments)

    def at(self, function, positions, masses=None):
        return [(0, function(self, positions))]

    cdef bint lies_by_columns(self) noexcept nogil:
        return self.columns != NULL or (self.n_rows > 1 and llabs(self.matrix.run_stride) < llabs(self.matrix.stride))

    cdef Strided column(self, Py_ssize_t j, Py_ssize_t start) noexcept nogil:
        cdef Strided values = self.matrix
        if self.columns != NULL:
            values = self.columns[j]
        else:
            values.data, values.stride = values.data + j * values.stride, values.run_stride
        values.data += start * values.stride
        return values

    cdef Py_ssize_t load(self, const ck_kernels* kernels, Py_ssize_t start, Py_ssize_t n_rows, void* tile,
                         void* buffer) noexcept nogil:
        """Fill `tile`, using a buffer of its size. Returns the kernels' `ahead` for the next tile."""
        cdef Py_ssize_t j, d = self.n_features, size = kernels.itemsize, run_stride = self.matrix.run_stride
        if self.direct != NULL:
            kernels.load_columns(self.direct, d, start, n_rows, d, tile)
            return 0
        if self.loads_by_columns:
            for j in range(d):
                load_column(kernels, self.column(j, start), n_rows, j, d, tile, buffer)
            return 0
        cdef const char* first = self.matrix.data + start * run_stride
        cdef Strided part
        if is_ready(self.matrix, size):
            kernels.load_rows(ck_block(<void*>first, run_stride // size), n_rows, d, tile)
        else:
            part = self.matrix
            part.data = first
            convert(part, n_rows, d, buffer, size)
            kernels.load_rows(ck_block(buffer, d), n_rows, d, tile)
        if start + n_rows == self.n_rows or not 0 < run_stride <= 2 * d * size:
            return 0
        # A short tile is done before the next could arrive.
        return <Py_ssize_t>first + n_rows * run_stride * (2 if n_rows * run_stride <= 8192 else 1) - <Py_ssize_t>tile

    cdef void gather(self, const ck_kernels* kernels, Py_ssize_t start, const int32_t* offsets, Py_ssize_t n_rows,
                     void* tile, void* buffer) noexcept nogil:
        """As `load`, for the rows start + offsets. The buffer needs room for 5 more columns."""
        cdef Py_ssize_t j, d = self.n_features, size = kernels.itemsize
        cdef char* raw = <char*>buffer + round_up(n_rows, kernels.panel_rows) * size
        cdef Strided part = self.matrix
        part.data += start * part.run_stride
        if self.columns == NULL and is_ready(part, size):
            copy_runs(part.data, part.run_stride, offsets, n_rows, d * size, <char*>buffer)
            kernels.load_rows(ck_block(buffer, d), n_rows, d, tile)
            return
        for j in range(d):
            part = self.column(j, start)
            copy_runs(part.data, part.stride, offsets, n_rows, part.itemsize, raw)
            part.data, part.stride, part.aligned = raw, part.itemsize, True
            load_column(kernels, part, n_rows, j, d, tile, buffer)

    cdef double weight_of(self, Py_ssize_t row) noexcept nogil:
        cdef double weight = 1
        if self.weight_column.data != NULL:
            fill_weights(&weight, self.weight_column, row, 1, self.weight_scale)
        return weight

    cdef void load_weights(self, const ck_kernels* kernels, Py_ssize_t start, Py_ssize_t n_rows,
                           void* weights) noexcept nogil:
        """Fill a tile of one column. Its padding weighs nothing."""
        cdef Py_ssize_t size = kernels.itemsize
        if size == 4:
            fill_weights(<float*>weights, self.weight_column, start, n_rows, self.weight_scale)
        else:
            fill_weights(<double*>weights, self.weight_column, start, n_rows, self.weight_scale)
        memset(<char*>weights + n_rows * size, 0, (round_up(n_rows, kernels.panel_rows) - n_rows) * size)

    cdef void replace_weightless(self, const ck_kernels* kernels, Py_ssize_t n_rows, const void* weights,
                                 void* tile, void* buffer) noexcept nogil:
        """Overwrite rows of no weight with one that has some, lest 0 * inf spoil a sum."""
        cdef Py_ssize_t r, j, first, size = kernels.itemsize
        for j in range(self.n_features):
            convert(self.column(j, self.heaviest_row), 1, 1, <char*>buffer + j * size, size)
        for r in range(round_up(n_rows, kernels.panel_rows)):
            if ((<float*>weights)[r] if size == 4 else (<double*>weights)[r]) == 0:
                first = tile_offset(kernels, r, 0, self.n_features)
                for j in range(self.n_features):
                    memcpy(<char*>tile + (first + j * kernels.panel_rows) * size, <char*>buffer + j * size, size)

    cdef void fill_missing(self, const ck_kernels* kernels, Py_ssize_t n_rows, void* tile) noexcept nogil:
        cdef Py_ssize_t i, panel = kernels.panel_rows, d = self.n_features
        for i in range(ceil_div(n_rows, panel) * d):
            if kernels.itemsize == 4:
                replace_nans(<float*>tile + i * panel, panel, <float>self.fillers[i % d])
            else:
                replace_nans(<double*>tile + i * panel, panel, self.fillers[i % d])


def plain_rows(X):
    """The rows of a real matrix that has columns. None for anything else."""
    if is_real_array(X) and cnp.PyArray_NDIM(X) == 2 and cnp.PyArray_DIM(X, 1) > 0:
        return Rows.__new__(Rows, X)
    return None


cdef void load_column(const ck_kernels* kernels, Strided column, Py_ssize_t n_rows, Py_ssize_t j, Py_ssize_t n_columns,
                      void* tile, void* buffer) noexcept nogil:
    cdef ck_values values = ck_values(column.data, column.stride, column.type)
    if column.type == CK_N_TYPES:
        convert(column, 1, n_rows, buffer, kernels.itemsize)
        values = plain_values(buffer, kernels.itemsize)
    kernels.load_columns(&values, 1, 0, n_rows, n_columns, <char*>tile + j * kernels.panel_rows * kernels.itemsize)


cdef void copy_runs(const char* data, Py_ssize_t stride, const int32_t* offsets, Py_ssize_t n, Py_ssize_t n_bytes,
                    char* out) noexcept nogil:
    """Short runs go in pieces of constant size, which need no call."""
    cdef Py_ssize_t i, at
    cdef const char* run
    for i in range(n):
        run, at = data + offsets[i] * stride, 0
        if n_bytes > 128:
            memcpy(out, run, n_bytes)
        elif n_bytes >= 16:
            while at < n_bytes - 16:
                memcpy(out + at, run + at, 16)
                at += 16
            memcpy(out + n_bytes - 16, run + n_bytes - 16, 16)
        elif n_bytes >= 8:
            memcpy(out, run, 8)
            memcpy(out + n_bytes - 8, run + n_bytes - 8, 8)
        elif n_bytes == 4:
            memcpy(out, run, 4)
        else:
            memcpy(out, run, n_bytes)
        out += n_bytes


cdef inline void replace_nans(real* values, Py_ssize_t n, real filler) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        values[i] = values[i] if values[i] == values[i] else filler


cdef int set_matrix(Rows rows, cnp.ndarray matrix) except -1:
    cdef int ndim = cnp.PyArray_NDIM(matrix)
    if ndim != 1 and ndim != 2:
        raise ValueError(f"Expected a row or a matrix, not {ndim} dimensions.")
    rows.n_rows = cnp.PyArray_DIM(matrix, 0) if ndim == 2 else 1
    rows.n_features = cnp.PyArray_DIM(matrix, ndim - 1)
    rows.matrix = strided(matrix, cnp.PyArray_STRIDE(matrix, 0) if ndim == 2 else 0,
                          cnp.PyArray_STRIDE(matrix, ndim - 1))
    if rows.n_features == 1:  # NumPy leaves the stride of such an axis arbitrary
        rows.matrix.stride = rows.matrix.itemsize
    rows.itemsize = natural_itemsize(rows.matrix)
    return 0


cdef int set_columns(Rows rows, list columns) except -1:
    cdef Py_ssize_t j
    rows.n_rows, rows.n_features, rows.itemsize = len(columns[0]), len(columns), 4
    rows.columns = <Strided*>malloc(rows.n_features * sizeof(Strided))
    if rows.columns == NULL:
        raise MemoryError()
    for j in range(rows.n_features):
        rows.columns[j] = as_column(columns[j], rows.n_rows)
        rows.itemsize = max(rows.itemsize, natural_itemsize(rows.columns[j]))
    return 0


cdef int plan_loads(Rows rows) except -1:
    """A few columns cut from a wider matrix are too short to transpose or convert as rows."""
    cdef Py_ssize_t j, d = rows.n_features
    rows.loads_by_columns = (rows.lies_by_columns() or d == 1
                             or (d < 8 and rows.matrix.run_stride != d * rows.matrix.stride))
    if not rows.loads_by_columns or d == 0:
        return 0
    for j in range(d if rows.columns else 1):
        if rows.column(j, 0).type == CK_N_TYPES:
            return 0
    rows.direct = <ck_values*>malloc(d * sizeof(ck_values))
    if rows.direct == NULL:
        raise MemoryError()
    cdef const Strided* each = &rows.matrix
    for j in range(d):
        if rows.columns:
            each = rows.columns + j
            rows.direct[j].data, rows.direct[j].stride = each.data, each.stride
        else:
            rows.direct[j].data, rows.direct[j].stride = each.data + j * each.stride, each.run_stride
        rows.direct[j].type = each.type
    return 0


cdef int set_weights(Rows rows, weights) except -1:
    cdef int exponent = 0
    rows.weight_column = as_column(weights, rows.n_rows)
    least, greatest, rows.heaviest_row, total = survey_weights(weights)
    frexp(greatest, &exponent)
    rows.weight_scale = ldexp(1, min(1 - exponent, 1000))
    rows.total_weight, rows.has_zero_weights = total * rows.weight_scale, least == 0
    if isinf(rows.total_weight):
        raise ValueError(WEIGHTS_OVERFLOW)
    return 0


cpdef (double, double, Py_ssize_t, double) survey_weights(cnp.ndarray weights):
    """The least, the greatest, where that first stands, and the sum, which is NaN if one of them is."""
    cdef FlatReader reader = FlatReader.__new__(FlatReader, weights)
    cdef double[2048] buffer
    cdef double[2] ends
    cdef double least = INFINITY, greatest = -INFINITY, total = 0
    cdef Py_ssize_t n, start = 0, at = 0
    cdef const double* values
    while (n := min(2048, cnp.PyArray_SIZE(weights) - start)) > 0:
        values = <const double*>reader.read(start, n, buffer, 8, 0)
        current_formulas().find_extremes(values, n, ends)
        least, total = min(least, ends[0]), total + current_formulas().sum(values, NULL, n, False)
        if ends[1] > greatest:
            greatest, at = ends[1], start
            while values[at - start] != greatest:
                at += 1
        start += n
    return least, greatest, at, total


def are_real_columns(list columns not None):
    for column in columns:
        if not (is_real_array(column) and cnp.PyArray_NDIM(column) == 1):
            return False
    return len(columns) > 0
