"""Evaluates a function of |x - centre| from polynomials on equal pieces of each octave.

The bits of a distance are its octave, its piece and its place there, so no log or search is needed.
"""
cimport cython
cimport numpy as cnp
from libc.math cimport NAN, fabs
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

from probkern._core._convert cimport FlatReader
from probkern._core._jobs cimport Job

import numpy as np

cnp.import_array()

cdef enum:
    TERMS = 12
    OCTAVES = 2048
    BLOCK = 512

cdef uint64_t BITS_OF_TWO = <uint64_t>1 << 62

N_TERMS, N_OCTAVES = TERMS, OCTAVES


def evaluate(cnp.ndarray x not None, double centre, const int32_t[:, ::1] layout, const double[:, ::1] powers):
    """The values, and a mask of the octaves in which some came out as NaN.

    `layout[octave]` is its first row of `powers`, and the log2 of its number of rows. A row is a
    polynomial on [-1, 1], from the constant up.
    """
    if layout.shape[0] != OCTAVES or layout.shape[1] != 2 or powers.shape[1] != TERMS:
        raise ValueError("The layout or the polynomials have the wrong shape.")
    cdef cnp.ndarray values = np.empty((<object>x).shape), missed = np.zeros(OCTAVES, dtype=bool)
    cdef Evaluation job = Evaluation.__new__(Evaluation)
    job.n, job.centre, job.layout, job.powers = values.size, centre, &layout[0, 0], &powers[0, 0]
    job.out, job.missed = <double*>cnp.PyArray_DATA(values), cnp.PyArray_BYTES(missed)
    if job.n:
        job.x = FlatReader(x)
        job.reserve(BLOCK * sizeof(double))
        job.chunk_size = job.split(job.n, 3, BLOCK)
        job.run()
    return values, missed


@cython.final
cdef class Evaluation(Job):
    cdef FlatReader x
    cdef Py_ssize_t n, chunk_size
    cdef double centre
    cdef const int32_t* layout
    cdef const double* powers
    cdef double* out
    cdef char* missed  # threads only ever write 1

    cdef void work(self, Py_ssize_t chunk, char* scratch, double* unused) noexcept nogil:
        cdef Py_ssize_t first = chunk * self.chunk_size, stop = min(first + self.chunk_size, self.n), count
        while first < stop:
            count = min(BLOCK, stop - first)
            self.fill(<const double*>self.x.read(first, count, scratch, 8, 0), count, self.out + first)
            first += count

    cdef void fill(self, const double* x, Py_ssize_t n, double* out) noexcept nogil:
        cdef Py_ssize_t i
        cdef uint64_t bits = 0, octave, fraction
        cdef int depth
        cdef double distance, place = NAN, centre = self.centre
        for i in range(n):
            distance = fabs(x[i] - centre)
            memcpy(&bits, &distance, 8)
            octave, fraction = bits >> 52, bits << 12 >> 12
            depth = self.layout[2 * octave + 1]
            bits = BITS_OF_TWO | (fraction << (12 + depth) >> 12)  # from 2 to 4 across the piece
            memcpy(&place, &bits, 8)
            out[i] = estrin(self.powers + TERMS * (self.layout[2 * octave] + (fraction >> (52 - depth))), place - 3)
            if out[i] != out[i]:
                self.missed[octave] = True


cdef inline double estrin(const double* c, double t) noexcept nogil:
    cdef double t2 = t * t, t4 = t2 * t2
    return cubic(c, t, t2) + t4 * (cubic(c + 4, t, t2) + t4 * cubic(c + 8, t, t2))


cdef inline double cubic(const double* c, double t, double t2) noexcept nogil:
    return (c[0] + t * c[1]) + t2 * (c[2] + t * c[3])
