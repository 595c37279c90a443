"""Normal scores of draws by their ranks. A chain that rejects repeats itself, so only its runs are sorted."""
cimport numpy as cnp
from libc.math cimport INFINITY

from probkern._core._arrays cimport doubles, empty, integers, packed, shape_of

from probkern.stats._norm import norm

cnp.import_array()


cdef struct Runs:
    # Run i has its value from starts[i] to starts[i + 1]. `order` sorts the values.
    const double* values
    const Py_ssize_t* starts
    const Py_ssize_t* order
    Py_ssize_t n_runs, n_draws


def normal_scores(draws, bint with_folded):
    """For each row of finite draws, the normal quantiles of their ranks. Ties share their mean rank.

    Returns those, and if asked the same for the draws' distances from their median.
    """
    cdef cnp.ndarray table = packed(draws, 2), order, shares
    cdef Py_ssize_t row, side, i, j, n = cnp.PyArray_DIM(table, 1), n_runs
    cdef cnp.ndarray scores = empty((1 + with_folded, *shape_of(table)), cnp.NPY_DOUBLE)
    cdef cnp.ndarray values = empty((n,), cnp.NPY_DOUBLE), starts = empty((n + 1,), cnp.NPY_INTP)
    cdef Runs runs
    cdef double* out
    for row in range(len(table) if n else 0):
        n_runs = find_runs(doubles(table) + row * n, n, doubles(values), integers(starts))
        order, shares = values[:n_runs].argsort(), empty(((1 + with_folded) * n_runs,), cnp.NPY_DOUBLE)
        runs = Runs(doubles(values), integers(starts), integers(order), n_runs, n)
        rank_outwards(runs, 0, 0, doubles(shares))
        if with_folded:
            rank_about_median(runs, doubles(shares) + n_runs)
        norm._ppf(shares, (0.0, 1.0), shares, None)
        for side in range(1 + with_folded):
            out = doubles(scores) + (side * len(table) + row) * n
            for i in range(n_runs):
                for j in range(runs.starts[i], runs.starts[i + 1]):
                    out[j] = doubles(shares)[side * n_runs + i]
    return scores


cdef Py_ssize_t find_runs(const double* x, Py_ssize_t n, double* values, Py_ssize_t* starts) noexcept:
    cdef Py_ssize_t i, n_runs = 1
    values[0], starts[0] = x[0], 0
    for i in range(1, n):
        values[n_runs], starts[n_runs] = x[i], i
        n_runs += x[i] != x[i - 1]
    starts[n_runs] = n
    return n_runs


cdef inline Py_ssize_t length_at(Runs* runs, Py_ssize_t place) noexcept:
    return runs.starts[runs.order[place] + 1] - runs.starts[runs.order[place]]


cdef void rank_about_median(Runs runs, double* shares) noexcept:
    cdef Py_ssize_t place = 0, passed = length_at(&runs, 0)
    while 2 * passed < runs.n_draws:
        place += 1
        passed += length_at(&runs, place)
    cdef double low = runs.values[runs.order[place]]
    cdef double high = runs.values[runs.order[place + 1]] if 2 * passed == runs.n_draws else low
    rank_outwards(runs, place + 1, (low + high) / 2, shares)


cdef void rank_outwards(Runs runs, Py_ssize_t up, double centre, double* shares) noexcept:
    """Blom's share for each run's distance from the centre. From place `up` on, that is value - centre."""
    cdef Py_ssize_t i, first_up, first_down, size, down = up - 1, passed = 0
    cdef double distance, share
    while passed < runs.n_draws:
        first_up, first_down, size = up, down, 0
        distance = min(runs.values[runs.order[up]] - centre if up < runs.n_runs else INFINITY,
                       centre - runs.values[runs.order[down]] if down >= 0 else INFINITY)
        while up < runs.n_runs and not runs.values[runs.order[up]] - centre > distance:
            size, up = size + length_at(&runs, up), up + 1
        while down >= 0 and not centre - runs.values[runs.order[down]] > distance:
            size, down = size + length_at(&runs, down), down - 1
        share = (passed + (size + 1) / 2.0 - 3.0 / 8) / (runs.n_draws + 1.0 / 4)
        for i in range(first_up, up):
            shares[runs.order[i]] = share
        for i in range(down + 1, first_down + 1):
            shares[runs.order[i]] = share
        passed += size
