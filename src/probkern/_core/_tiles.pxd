from libc.stdint cimport int32_t

from probkern._core._jobs cimport Job
from probkern._core._rows cimport Rows
from probkern._core.ckernels cimport ck_kernels

cdef enum:
    LONGEST_COLUMN = 4096  # of a tile, in bytes


cdef struct Tile:
    Py_ssize_t start, n_rows, ahead
    void* x  # a column per feature. It may lie in the table's kept tiles, which no job may change
    void* own_x  # room for it in the scratch
    void* scores  # a column per component
    void* weights  # one column, loaded only for a weighted job
    void* values  # one column, for each row's result
    int32_t* labels
    int32_t* order  # where a scorer has regrouped the rows, the one that each came from
    char* faults  # per row, for the rare path of scoring
    void* work
    void* memo  # a column per component and one more, which a scorer may leave for its accumulator


cdef class TileJob(Job):
    cdef const ck_kernels* kernels
    cdef Rows rows
    cdef bint weighted
    cdef bint skips_features  # `process` reads them where they lie, and no row is without weight
    cdef Py_ssize_t tile_rows, chunk_rows
    cdef Py_ssize_t extra_work  # bytes, for `plan` to add to the tile's `work`
    cdef Py_ssize_t[9] offsets

    cdef int plan(self, Rows rows, const ck_kernels* kernels, Py_ssize_t n_components, double row_nanoseconds,
                  bint weighted, bint scatters) except -1
    cdef void shorten_for_products(self, Py_ssize_t n_columns) noexcept
    cdef Tile tile_in(self, char* scratch) noexcept nogil
    cdef void load(self, Tile* tile) noexcept nogil
    cdef void detach(self, Tile* tile) noexcept nogil
    cdef void process(self, Tile* tile, double* sums) noexcept nogil
