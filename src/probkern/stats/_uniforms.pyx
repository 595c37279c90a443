"""The uniform draws that all univariate samplers start from."""
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport uint64_t
from numpy.random cimport bitgen_t

from probkern._core._dispatch cimport current_formulas
from probkern._core.ckernels cimport CK_STREAMS


def draw_uniforms(rng, out):
    """Fill and return a contiguous vector, strictly between 0 and 1.

    NumPy's generators give one number per call through a pointer, so `rng` only seeds a vector of our own.
    """
    cdef double[::1] values = out
    cdef uint64_t[3 * CK_STREAMS] seeds
    cdef int i
    bit_generator = rng.bit_generator
    cdef bitgen_t* source = <bitgen_t*>PyCapsule_GetPointer(bit_generator.capsule, "BitGenerator")
    with bit_generator.lock:
        for i in range(3 * CK_STREAMS):
            seeds[i] = source.next_uint64(source.state)
    if values.shape[0]:
        with nogil:
            current_formulas().uniforms(seeds, values.shape[0], &values[0])
    return out
