"""A log density and its gradient, in the form that the samplers call."""
from probkern._core.ckernels cimport CK_ALIGNMENT

import numpy as np


cdef class Target:
    """It is immutable, so that chains on several threads can share it."""

    cdef int evaluate(self, const double* x, double* gradient, double* log_density, char* scratch) noexcept nogil:
        """Return 0 on success, more to reject the point, and less to end the run. `scratch` is aligned.

        Outside the support, the log density is -inf and the gradient may be anything.
        """
        return FATAL

    cdef object failure(self):
        """The exception for a FATAL result."""
        return self.error or RuntimeError("The target failed.")

    def __call__(self, x):
        """The log density and the gradient at x."""
        cdef const double[::1] point = np.ascontiguousarray(x, np.float64)
        if point.shape[0] != self.dim:
            raise ValueError(f"x has {point.shape[0]} coordinates, but the target has {self.dim}.")
        cdef double[::1] gradient = np.full(self.dim, np.nan)
        cdef char[::1] scratch = np.empty(self.scratch_size + CK_ALIGNMENT, np.int8)
        cdef double log_density = np.nan
        cdef int status = self.evaluate(&point[0], &gradient[0], &log_density,
                                        &scratch[(-<size_t>&scratch[0]) % CK_ALIGNMENT])
        if status < 0:
            raise self.failure()
        return -np.inf if status else log_density, gradient.base
