"""Draws of the hidden states, backwards from the filtered chances."""
from libc.math cimport INFINITY, exp
from libc.stdint cimport int64_t, uint8_t

from probkern._core.ckernels cimport ck_chain
from probkern.hmm._chain cimport Transitions

import numpy as np


def draw_path(Transitions transitions not None, const double[:, ::1] filtered not None,
              const uint8_t[::1] in_logs not None, const int64_t[::1] starts not None,
              const double[::1] uniforms not None, int64_t[::1] path not None):
    """`filtered` and `in_logs` are as `forward` left them, for sequences that are all possible."""
    cdef Py_ssize_t s, t, state, n = filtered.shape[0], n_sequences = starts.shape[0] - 1
    if (filtered.shape[1] != transitions.chain.n_states or starts[n_sequences] != n
            or not n == in_logs.shape[0] == uniforms.shape[0] == path.shape[0]):
        raise ValueError("Expected a row of chances, a flag, a uniform and a place per step.")
    cdef double[::1] sums = np.empty(filtered.shape[1])
    with nogil:
        for s in range(n_sequences):
            state = -1
            for t in reversed(range(starts[s], starts[s + 1])):
                path[t] = state = draw(&transitions.chain, &filtered[t, 0], in_logs[t], state, uniforms[t], &sums[0])


cdef inline Py_ssize_t draw(const ck_chain* chain, const double* row, bint is_in_logs, Py_ssize_t after,
                            double uniform, double* sums) noexcept nogil:
    """A state, given the one `after` it, or -1 at the end."""
    cdef Py_ssize_t i, state = 0, k = chain.n_states
    cdef double total = 0, peak = -INFINITY
    if is_in_logs:
        for i in range(k):
            sums[i] = row[i] + (chain.logs[i * chain.width + after] if after >= 0 else 0)
            peak = max(peak, sums[i])
        for i in range(k):
            total += exp(sums[i] - peak) if sums[i] > peak - 50 else 0
            sums[i] = total
    else:
        for i in range(k):
            total += row[i] * (chain.transposed[after * chain.width + i] if after >= 0 else 1)
            sums[i] = total
    for i in range(k - 1):  # a uniform in [0, 1) never stops at a state without mass
        state += sums[i] <= uniform * total
    return state


def ungrouped(draws, const int64_t[::1] states not None):
    """From rows that are grouped by state, to the order in which `states` calls for them."""
    counts = np.bincount(states)
    cdef int64_t[::1] next_row = counts.cumsum() - counts, index = np.empty(states.shape[0], np.int64)
    cdef Py_ssize_t t
    for t in range(states.shape[0]):
        index[t] = next_row[states[t]]
        next_row[states[t]] += 1
    return draws.take(index, axis=0)
