"""Draws one variable for many rows."""
from libc.stdint cimport int32_t

cdef enum:
    BLOCK = 256


def draw_states(const double[:, ::1] passed, const int32_t[:, ::1] codes, const Py_ssize_t[::1] parents,
                const Py_ssize_t[::1] strides, const double[::1] uniforms, int32_t[::1] out):
    """Draw each row's state from the column of `passed`, the share up to each state, that its parents select."""
    cdef int32_t[BLOCK] settings, states
    cdef Py_ssize_t block, start, n, i, j
    cdef int32_t stride
    with nogil:
        for block in range((out.shape[0] + BLOCK - 1) // BLOCK):
            start = block * BLOCK
            n = min(<Py_ssize_t>BLOCK, out.shape[0] - start)
            for i in range(n):
                settings[i], states[i] = 0, 0
            for j in range(parents.shape[0]):
                stride = <int32_t>strides[j]
                for i in range(n):
                    settings[i] += codes[parents[j], start + i] * stride
            for j in range(passed.shape[0]):
                for i in range(n):  # a uniform in [0, 1) never stops at a state without mass
                    states[i] += passed[j, settings[i]] <= uniforms[start + i]
            for i in range(n):
                out[start + i] = states[i]
