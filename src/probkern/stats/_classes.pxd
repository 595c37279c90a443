cdef inline Py_ssize_t search(const double* table, Py_ssize_t n, double x) noexcept nogil:
    """How many entries are less than x, by bisection without a branch to mispredict."""
    cdef Py_ssize_t first = 0, half
    while n > 1:
        half = n >> 1
        first += half * (table[first + half - 1] < x)
        n -= half
    return first + (table[first] < x)
