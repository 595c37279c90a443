cdef inline void combine_rows(const double* matrix, const double* weights, Py_ssize_t n_rows, Py_ssize_t n_columns,
                              double* out) noexcept nogil:
    """out = weights @ matrix. Unlike a dot product per entry, this order vectorises."""
    cdef Py_ssize_t i, j
    cdef double weight
    for j in range(n_columns):
        out[j] = 0
    for i in range(n_rows):
        weight = weights[i]
        for j in range(n_columns):
            out[j] += weight * matrix[i * n_columns + j]
