"""One chain's place, its random stream and its step size, whatever its transitions."""
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport INFINITY, exp, isfinite, log, pow, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy
from numpy.random cimport bitgen_t

from probkern._core._jobs cimport now
from probkern._core.ckernels cimport CK_ALIGNMENT, round_up
from probkern.mcmc._metric cimport Metric
from probkern.mcmc._target cimport Target

import numpy as np

cdef double SIGNAL_PERIOD = 200e6  # nanoseconds


cdef bint is_alarmed(list alarm, double* last_check) noexcept nogil:
    """Looks for Ctrl-C and for other chains' errors now and then, as one draw can take minutes."""
    if now() - last_check[0] < SIGNAL_PERIOD:
        return False
    last_check[0] = now()
    return hears(alarm)


cdef bint hears(list alarm) noexcept with gil:
    try:
        PyErr_CheckSignals()
    except BaseException as error:
        alarm.append(error)
    return len(alarm) > 0


cdef inline bint are_finite(const double* values, Py_ssize_t n) noexcept nogil:
    """By their bits, which needs no chain of additions: an exponent of all ones carries into the sign."""
    cdef uint64_t carries = 0, bits
    cdef Py_ssize_t i
    for i in range(n):
        memcpy(&bits, values + i, 8)
        carries |= (bits & 0x7ff0000000000000ULL) + 0x0010000000000000ULL
    return not carries >> 63


cdef inline bint has_nan(const double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(0 if are_finite(values, n) else n):
        if values[i] != values[i]:
            return True
    return False


cdef class Walker:
    """`alarm` is a list that all chains share. One that fails puts its error there, and the others stop."""

    stat_types = {}

    def __init__(self, Target target not None, position, gradient, double log_density, generator, list alarm not None,
                 Py_ssize_t n_vectors):
        self.target, self.dim, self.generator, self.alarm = target, target.dim, generator, alarm
        self.bits = <bitgen_t*>PyCapsule_GetPointer(generator.bit_generator.capsule, "BitGenerator")
        self.metric, self.step_size = Metric(np.ones(self.dim), np.empty((self.dim, 0)), np.empty(0)), 1
        self.thin, self.longest_step = 1, 1e100
        self.allocate(n_vectors)
        cdef const double[::1] state = np.concatenate([position, gradient, [log_density]]).reshape(2 * self.dim + 1)
        memcpy(self.current, &state[0], state.shape[0] * sizeof(double))

    cdef int allocate(self, Py_ssize_t n_vectors) except -1:
        """A vector has one value to spare. The padding keeps chains off each other's cache lines."""
        cdef Py_ssize_t size = round_up(self.target.scratch_size, CK_ALIGNMENT), step = self.dim + 1
        cdef char[::1] memory = np.zeros(size + (n_vectors + 3) * step * sizeof(double) + 3 * CK_ALIGNMENT, np.int8)
        self.memory, self.scratch = memory, &memory[CK_ALIGNMENT + (-<size_t>&memory[0]) % CK_ALIGNMENT]
        self.current = <double*>(self.scratch + size)
        self.work, self.vectors = self.current + 2 * step, self.current + 3 * step
        return 0

    def use(self, Metric metric not None):
        if metric.dim != self.dim:
            raise ValueError("Expected a metric of this chain's dimension.")
        self.metric = metric

    def tune(self, double target, double damping):
        """Adapt the step size towards that acceptance rate, from now until `settle`."""
        self.tuning = Tuning(True, target, damping, log(self.step_size), 0, log(self.step_size), 0)

    def settle(self):
        self.tuning.is_on, self.step_size = False, exp(self.tuning.average)

    cdef void learn(self, double acceptance) noexcept nogil:
        cdef Tuning* t = &self.tuning
        t.n += 1
        t.shortfall += (t.target - acceptance - t.shortfall) / (t.n + 10)
        cdef double log_step = min(max(t.centre - sqrt(t.n) / t.damping * t.shortfall, -300), log(self.longest_step))
        t.average += (log_step - t.average) * pow(t.n, -0.75)
        self.step_size = exp(log_step)

    cdef double evaluate(self, const double* position, double* gradient, bint wants_gradient) noexcept nogil:
        """The log density, or -inf for a point to reject."""
        cdef double log_density = 0
        if self.has_failed or not are_finite(position, self.dim):
            return -INFINITY
        self.n_evaluations += 1
        if self.n_evaluations % 8 == 0 and not self.target.needs_gil:
            self.has_failed = is_alarmed(self.alarm, &self.last_check)
        cdef int status = self.target.evaluate(position, gradient, &log_density, self.scratch)
        if status < 0:
            self.fail()
        if status != 0 or log_density == -INFINITY:
            return -INFINITY
        if isfinite(log_density) and not (wants_gradient and has_nan(gradient, self.dim)):
            return log_density
        self.n_nans += 1
        return -INFINITY

    # A `with gil` block would make its whole function take the GIL on each return.
    cdef void fail(self) noexcept with gil:
        self.has_failed = True
        self.alarm.append(self.target.failure())

    cdef double uniform(self) noexcept nogil:
        return self.bits.next_double(self.bits.state)

    cdef double transition(self, double* stats) noexcept nogil:
        """Move `current`, fill in the stats after the first two, and return the acceptance rate."""
        return 0

    def advance(self, double[:, ::1] draws not None, double[:, ::1] stats not None):
        """Rows twice as wide as a position get its gradient too. The first stats are the log density and the NaNs."""
        cdef Py_ssize_t row, width = draws.shape[1], n_stats = len(self.stat_types)
        cdef double acceptance
        if width not in (self.dim, 2 * self.dim) or stats.shape[0] != draws.shape[0] or stats.shape[1] != n_stats:
            raise ValueError("Expected a row of draws and of stats per transition.")
        self.last_check = now()
        with nogil:
            for row in range(draws.shape[0]):
                self.n_nans = 0
                for _ in range(self.thin):
                    acceptance = self.transition(&stats[row, 2])
                    if self.tuning.is_on:
                        self.learn(acceptance)
                    if self.has_failed:
                        break
                if self.has_failed:
                    break
                memcpy(&draws[row, 0], self.current, width * sizeof(double))
                stats[row, 0], stats[row, 1] = self.current[2 * self.dim], self.n_nans
        if self.has_failed:
            raise self.alarm[0]
