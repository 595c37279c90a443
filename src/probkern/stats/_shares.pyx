"""The Dirichlet's log density at the points that need no care."""
cimport cython
cimport numpy as cnp

from probkern._core._arrays cimport doubles, empty, packed
from probkern._core._convert cimport Strided, convert, is_ready, strided
from probkern._core._dispatch cimport kernels_for
from probkern._core._jobs cimport Job
from probkern._core.ckernels cimport ck_block

cnp.import_array()

cdef Py_ssize_t BLOCK = 64  # points that are converted at a time


def log_shares(cnp.ndarray shares not None, powers, scales, double constant, double tolerance):
    """constant + powers . log(x * scales) for each column x of a matrix, and whether all of these are finite.

    They are only for positive shares that sum to 1 within the tolerance. The scales should bring typical shares
    near 1, so that the terms are small and do not cancel.
    """
    cdef LogShares job = LogShares.__new__(LogShares)
    job.powers, job.scales, job.constant, job.tolerance = packed(powers, 1), packed(scales, 1), constant, tolerance
    if not (cnp.PyArray_NDIM(shares) == 2 and len(shares) == len(job.powers) == len(job.scales)):
        raise ValueError("Expected a power and a scale for each row of a matrix.")
    job.n_shares, job.n_points = len(shares), cnp.PyArray_DIM(shares, 1)
    job.shares = strided(shares, cnp.PyArray_STRIDE(shares, 0), cnp.PyArray_STRIDE(shares, 1))
    job.logs = empty((job.n_points,), cnp.NPY_DOUBLE)
    if not is_ready(job.shares, 8):
        job.reserve(job.n_shares * BLOCK * sizeof(double))
    job.chunk_size = job.split(job.n_points, 0.3 * job.n_shares, BLOCK)
    job.run()
    return job.logs, not job.saw_nonfinite


@cython.final
cdef class LogShares(Job):
    cdef Strided shares
    cdef cnp.ndarray powers, scales, logs
    cdef Py_ssize_t n_shares, n_points, chunk_size
    cdef double constant, tolerance
    cdef bint saw_nonfinite

    cdef void work(self, Py_ssize_t chunk, char* scratch, double* unused) noexcept nogil:
        cdef Py_ssize_t n, start = chunk * self.chunk_size, stop = min(start + self.chunk_size, self.n_points)
        cdef Strided part = self.shares
        cdef ck_block block
        while start < stop:
            part.data = self.shares.data + start * part.stride
            n, block = stop - start, ck_block(<void*>part.data, part.run_stride // 8)
            if not is_ready(part, 8):
                n, block = min(n, BLOCK), ck_block(scratch, min(n, BLOCK))
                convert(part, self.n_shares, n, scratch, 8)
            if not kernels_for(8).score_shares(block, n, self.n_shares, doubles(self.powers), doubles(self.scales),
                                               self.constant, self.tolerance, doubles(self.logs) + start):
                self.saw_nonfinite = True
            start += n
