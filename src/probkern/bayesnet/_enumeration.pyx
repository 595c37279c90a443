"""The joint of some variables by going through every setting of all the others: slow, plain, and so the oracle."""
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, exp

import numpy as np


def enumerate_logs(const double[::1] logs, const Py_ssize_t[::1] starts, const Py_ssize_t[:, ::1] strides,
                   const Py_ssize_t[::1] sizes, const Py_ssize_t[::1] result_strides, Py_ssize_t result_size):
    """The log of the sum, for each cell of the result, of the product of the factors.

    Factor f's entry lies in `logs` at starts[f] plus the sum over variables v of strides[v, f] * state.
    """
    cdef Py_ssize_t n_variables = sizes.shape[0], n_factors = starts.shape[0], v, f, cell = 0, change, visited = 0
    cdef Py_ssize_t[::1] at = np.array(starts), states = np.zeros(n_variables, np.intp)
    cdef double[::1] peaks = np.full(result_size, -INFINITY), sums = np.zeros(result_size)
    cdef double log_joint
    while True:
        log_joint = 0
        for f in range(n_factors):
            log_joint += logs[at[f]]
        if log_joint > peaks[cell]:
            sums[cell], peaks[cell] = sums[cell] * exp(peaks[cell] - log_joint) + 1, log_joint
        elif log_joint > -INFINITY:
            sums[cell] += exp(log_joint - peaks[cell])

        for v in range(n_variables):  # an odometer
            change = 1 if states[v] + 1 < sizes[v] else -states[v]
            states[v] += change
            cell += change * result_strides[v]
            for f in range(n_factors):
                at[f] += change * strides[v, f]
            if change == 1:
                break
        else:
            with np.errstate(divide="ignore"):
                return np.asarray(peaks) + np.log(sums)
        visited += 1
        if visited % 65536 == 0:
            PyErr_CheckSignals()
