from libc.stdint cimport int32_t

from probkern._core._convert cimport Strided
from probkern._core.ckernels cimport ck_kernels, ck_values


cdef class Rows:
    cdef readonly object data  # a matrix, or a list of columns
    cdef readonly object names, weights, fill, labels
    cdef const double* fillers  # the values of `fill`
    cdef readonly Py_ssize_t n_rows, n_features, itemsize, heaviest_row
    cdef readonly double weight_scale, total_weight
    cdef readonly bint has_zero_weights
    cdef Strided matrix, weight_column
    cdef Strided* columns  # NULL where the matrix is read row by row
    cdef ck_values* direct  # the columns as the kernels read them, if they can, and tiles are best loaded so
    cdef bint loads_by_columns
    cdef object tile_memory
    cdef char* tiles  # all rows as one tile, for the kernels `tiled_for`; NULL as a rule
    cdef const ck_kernels* tiled_for

    cdef Rows sharing_tiles(self, Rows other)
    cdef Py_ssize_t load(self, const ck_kernels* kernels, Py_ssize_t start, Py_ssize_t n_rows, void* tile,
                         void* buffer) noexcept nogil
    cdef void gather(self, const ck_kernels* kernels, Py_ssize_t start, const int32_t* offsets, Py_ssize_t n_rows,
                     void* tile, void* buffer) noexcept nogil
    cdef bint lies_by_columns(self) noexcept nogil
    cdef double weight_of(self, Py_ssize_t row) noexcept nogil
    cdef void load_weights(self, const ck_kernels* kernels, Py_ssize_t start, Py_ssize_t n_rows,
                           void* weights) noexcept nogil
    cdef void replace_weightless(self, const ck_kernels* kernels, Py_ssize_t n_rows, const void* weights,
                                 void* tile, void* buffer) noexcept nogil
    cdef void fill_missing(self, const ck_kernels* kernels, Py_ssize_t n_rows, void* tile) noexcept nogil
    cdef Strided column(self, Py_ssize_t j, Py_ssize_t start) noexcept nogil


cdef inline Py_ssize_t tile_offset(const ck_kernels* kernels, Py_ssize_t row, Py_ssize_t column,
                                   Py_ssize_t n_columns) noexcept nogil:
    cdef Py_ssize_t lane = row & (kernels.panel_rows - 1)
    return (row - lane) * n_columns + column * kernels.panel_rows + lane
