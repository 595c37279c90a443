from numpy.random cimport bitgen_t

from probkern.mcmc._metric cimport Metric
from probkern.mcmc._target cimport Target


cdef struct Tuning:  # Nesterov's dual averaging of the log step size
    bint is_on
    double target, damping, centre, shortfall, average
    Py_ssize_t n


cdef bint is_alarmed(list alarm, double* last_check) noexcept nogil


cdef class Walker:
    cdef Target target
    cdef Metric metric
    cdef object generator, memory
    cdef bitgen_t* bits
    cdef list alarm
    cdef Py_ssize_t dim, n_nans
    cdef readonly Py_ssize_t n_evaluations
    cdef public double step_size, longest_step
    cdef public Py_ssize_t thin  # transitions per draw
    cdef Tuning tuning
    cdef double last_check
    cdef bint has_failed
    cdef char* scratch
    cdef double* vectors
    cdef double* current  # the position, its gradient, and its log density
    cdef double* work

    cdef int allocate(self, Py_ssize_t n_vectors) except -1
    cdef double evaluate(self, const double* position, double* gradient, bint wants_gradient) noexcept nogil
    cdef void fail(self) noexcept with gil
    cdef double uniform(self) noexcept nogil
    cdef void learn(self, double acceptance) noexcept nogil
    cdef double transition(self, double* stats) noexcept nogil
