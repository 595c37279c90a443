"""Metropolis-Hastings transitions."""
cimport cython
from libc.math cimport INFINITY, exp, isnan
from libc.string cimport memcpy
from numpy.random.c_distributions cimport random_standard_normal_fill

from probkern.mcmc._callbacks cimport array_of, read_number, read_vector
from probkern.mcmc._walker cimport Walker


cdef class RandomWalk(Walker):
    """A step is normal, in the metric's shape."""

    stat_types = {"lp": float, "n_nan": int, "acceptance_rate": float, "accepted": bool}

    def __init__(self, *start):
        super().__init__(*start, 2)

    cdef double propose(self, double* position) noexcept nogil:
        """Returns the log of the Hastings ratio."""
        cdef Py_ssize_t i
        random_standard_normal_fill(self.bits, self.dim, position + self.dim)
        self.metric.stretch(position + self.dim, position, self.work)
        for i in range(self.dim):
            position[i] = self.current[i] + self.step_size * position[i]
        return 0

    cdef double transition(self, double* stats) noexcept nogil:
        cdef Py_ssize_t d = self.dim
        cdef double* proposal = self.vectors
        cdef double log_ratio = self.propose(proposal)
        proposal[2 * d] = self.evaluate(proposal, proposal + d, False) if log_ratio > -INFINITY else -INFINITY
        stats[0] = min(1, exp(proposal[2 * d] - self.current[2 * d] + log_ratio)) if proposal[2 * d] > -INFINITY else 0
        stats[1] = self.uniform() < stats[0]
        if stats[1]:
            memcpy(self.current, proposal, (2 * d + 1) * sizeof(double))
        return stats[0]


@cython.final
cdef class Proposing(RandomWalk):
    """proposal(x, rng) gives (new x, log q(x | new x) - log q(new x | x)), or new x alone if q is symmetric."""

    cdef object proposal
    cdef const double[:, ::1] bounds

    def __init__(self, *start, proposal, const double[:, ::1] bounds not None):
        super().__init__(*start)
        if (bounds.shape[0], bounds.shape[1]) != (self.dim, 2):
            raise ValueError("Expected a (low, high) pair per coordinate.")
        self.proposal, self.bounds = proposal, bounds

    cdef double propose(self, double* position) noexcept nogil:
        cdef double log_ratio = 0
        cdef Py_ssize_t i
        with gil:
            try:
                self.read(self.proposal(array_of(self.current, self.dim), self.generator), position, &log_ratio)
            except BaseException as error:
                self.has_failed = True
                self.alarm.append(error)
                return -INFINITY
        for i in range(self.dim):
            self.n_nans += isnan(position[i]) != 0
            if not self.bounds[i, 0] < position[i] < self.bounds[i, 1]:
                return -INFINITY
        self.n_nans += isnan(log_ratio) != 0
        return log_ratio

    cdef int read(self, object result, double* position, double* log_ratio) except -1:
        if isinstance(result, tuple) and len(result) == 2:
            read_number(result[1], log_ratio, "The proposal's log ratio")
            result = result[0]
        return read_vector(result, self.dim, position, "The proposed point")
