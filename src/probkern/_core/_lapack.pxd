from scipy.linalg.cython_blas cimport dtrmm
from scipy.linalg.cython_lapack cimport dtrtri


cdef inline bint invert_triangle(double* cells, int n, int stride, bint is_upper) noexcept nogil:
    """In place, for a row-major triangle. False if it is singular.

    By halves, as OpenBLAS goes column by column up to some hundred of them, at a fraction of the speed.
    """
    cdef int failed = 0, first = n // 2, second = n - first
    cdef char* part = b"L" if is_upper else b"U"  # LAPACK reads by columns
    if n <= 12:
        dtrtri(part, "N", &n, cells, &stride, &failed)
        return not failed
    cdef double* last = cells + <Py_ssize_t>first * (stride + 1)
    if not (invert_triangle(cells, first, stride, is_upper) and invert_triangle(last, second, stride, is_upper)):
        return False
    cdef double one = 1, minus_one = -1
    cdef double* corner = cells + first if is_upper else last - first
    cdef int height = second if is_upper else first, width = n - height
    dtrmm("L", part, "N", "N", &height, &width, &one, last if is_upper else cells, &stride, corner, &stride)
    dtrmm("R", part, "N", "N", &height, &width, &minus_one, cells if is_upper else last, &stride, corner, &stride)
    return True
