"""Targets that call a function: in Python, or compiled."""
cimport cython
cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_GetName, PyCapsule_GetPointer
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from probkern.mcmc._target cimport FATAL, REJECTED, SUCCESS, Target

cnp.import_array()

ctypedef int (*Narrow)(size_t, const double*, double*, double*, const void*) noexcept nogil
ctypedef int64_t (*Wide)(size_t, const double*, double*, double*, const void*) noexcept nogil


cdef object array_of(const double* values, Py_ssize_t n):
    """A fresh one, since the caller may keep or change it."""
    cdef cnp.npy_intp size = n
    cdef cnp.ndarray array = cnp.PyArray_EMPTY(1, &size, cnp.NPY_DOUBLE, 0)
    memcpy(cnp.PyArray_DATA(array), values, n * sizeof(double))
    return array


cdef int read_vector(object value, Py_ssize_t n, double* out, str what) except -1:
    cdef cnp.ndarray array = cnp.PyArray_FROMANY(value, cnp.NPY_DOUBLE, 0, 0, cnp.NPY_ARRAY_CARRAY_RO)
    if cnp.PyArray_SIZE(array) != n:
        raise ValueError(f"{what} has shape {(<object>array).shape}, but needs {n} value{'s' * (n != 1)}.")
    memcpy(out, cnp.PyArray_DATA(array), n * sizeof(double))
    return 0


cdef int read_number(object value, double* out, str what) except -1:
    if isinstance(value, float):
        out[0] = value
        return 0
    if value is None:
        raise TypeError(f"{what} is None. Is a return missing?")
    return read_vector(value, 1, out, what)


@cython.final
cdef class PythonTarget(Target):
    """function(x) gives (log density, gradient). Without `wants_gradient`, the log density alone will do."""

    cdef object function
    cdef bint wants_gradient

    def __cinit__(self, function, Py_ssize_t dim, bint wants_gradient):
        self.function, self.dim, self.wants_gradient, self.needs_gil = function, dim, wants_gradient, True

    cdef int evaluate(self, const double* x, double* gradient, double* log_density, char* scratch) noexcept nogil:
        return self.call(x, gradient, log_density)

    cdef int call(self, const double* x, double* gradient, double* log_density) noexcept with gil:
        try:
            self.read(self.function(array_of(x, self.dim)), gradient, log_density)
        except BaseException as error:
            self.error = error
            return FATAL
        return SUCCESS

    cdef int read(self, object result, double* gradient, double* log_density) except -1:
        cdef bint is_pair = isinstance(result, (tuple, list)) and len(result) == 2
        if self.wants_gradient and not is_pair:
            raise TypeError(
                f"The target must return (log density, gradient), not {type(result).__name__}. "
                "For a log density alone, use metropolis."
            )
        read_number(result[0] if is_pair else result, log_density, "The target's log density")
        if self.wants_gradient and log_density[0] > -INFINITY:
            read_vector(result[1], self.dim, gradient, "The target's gradient")
        return 0


@cython.final
cdef class CompiledTarget(Target):
    """int f(size_t dim, const double *x, double *grad, double *logp, const void *data), or the same with int64."""

    cdef void* function
    cdef const void* data
    cdef bint is_wide
    cdef object owners

    def __cinit__(self, size_t address, size_t data, Py_ssize_t dim, bint is_wide, owners):
        if address == 0:
            raise ValueError("The compiled target is a null pointer.")
        self.function, self.data, self.dim = <void*>address, <const void*>data, dim
        self.is_wide, self.owners = is_wide, owners

    cdef int evaluate(self, const double* x, double* gradient, double* log_density, char* scratch) noexcept nogil:
        cdef Py_ssize_t i
        cdef int64_t status
        log_density[0] = NAN  # what it leaves unwritten must not pass for a result
        for i in range(self.dim):
            gradient[i] = NAN
        if self.is_wide:
            status = (<Wide>self.function)(self.dim, x, gradient, log_density, self.data)
        else:
            status = (<Narrow>self.function)(self.dim, x, gradient, log_density, self.data)
        if status < 0:
            self.fail(status)
        return FATAL if status < 0 else REJECTED if status else SUCCESS

    cdef void fail(self, int64_t status) noexcept with gil:
        self.error = RuntimeError(f"The compiled target returned the fatal status {status}.")


def opened(capsule):
    """The function and the data in a LowLevelCallable's capsule."""
    return <size_t>PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)), <size_t>PyCapsule_GetContext(capsule)
