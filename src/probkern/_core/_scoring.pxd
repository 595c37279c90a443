from probkern._core._rebuilt cimport Rebuilt
from probkern._core._rows cimport Rows
from probkern._core._tiles cimport Tile, TileJob
from probkern._core.ckernels cimport ck_kernels


cdef class Scorer(Rebuilt):
    cdef const ck_kernels* kernels
    cdef readonly Py_ssize_t n_features, n_components
    cdef double row_nanoseconds
    cdef Py_ssize_t extra_work  # bytes
    cdef bint marginalizes  # a NaN is a missing cell, and no fault
    cdef bint is_discrete  # a score of -inf is no overflow, and one of NaN marks a bad row
    cdef bint sorts_by_gaps  # it is quicker on rows in that order

    cdef void score(self, Tile* tile) noexcept nogil
    cdef void pick_best(self, Tile* tile) noexcept nogil


cdef class ScoringJob(TileJob):
    cdef Scorer scorer
    cdef bint saw_nonfinite
    cdef bint may_regroup  # the job can take a tile's rows in any order

    cdef int prepare(self, Scorer scorer, Rows rows, double extra_nanoseconds, bint weighted,
                     bint scatters) except -1
    cdef double negligible(self) noexcept nogil
    cdef bint is_finite(self, const void* values, Tile* tile, Py_ssize_t n_columns) noexcept nogil
    cdef void find_posterior(self, Tile* tile, double log_floor, const void* weights) noexcept nogil
    cdef void find_best(self, Tile* tile) noexcept nogil
    cdef void note_faults(self, Tile* tile) noexcept nogil
    cdef void rescore(self, Tile* tile) noexcept nogil
    cdef void mark_faults(self, Tile* tile) noexcept nogil
    cdef int finish(self, bint refuse_nonfinite) except -1
