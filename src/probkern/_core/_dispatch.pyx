"""Chooses the instruction set whose kernels all other modules use."""
import os

import numpy as np

from libc.string cimport strcmp

from probkern._core.ckernels cimport CK_MAX_ISAS, ck_formulas, ck_isa, ck_kernels, ck_usable_isas, real

cdef ck_isa[CK_MAX_ISAS] isas
cdef int n_isas = ck_usable_isas(isas)
cdef ck_isa chosen
cdef object FLOAT32 = np.dtype(np.float32), FLOAT64 = np.dtype(np.float64)


cdef const ck_kernels* kernels_for(Py_ssize_t itemsize) noexcept nogil:
    return chosen.f32 if itemsize == 4 else chosen.f64


cdef const ck_kernels* one_lane_kernels() noexcept nogil:
    """The float64 kernels for work that has nothing to fill a vector with."""
    return isas[n_isas - 1].f64


cdef const ck_formulas* current_formulas() noexcept nogil:
    return chosen.formulas


cdef int formula_named(str name) except -1:
    cdef bytes wanted = name.encode()
    cdef int index = 0
    while chosen.formulas.name(index) != NULL:
        if strcmp(chosen.formulas.name(index), wanted) == 0:
            return index
        index += 1
    raise KeyError(name)


cdef object dtype_of(const ck_kernels* kernels):
    return FLOAT32 if kernels.itemsize == 4 else FLOAT64


def usable_isas():
    """The instruction sets that this processor runs, fastest first."""
    return [isas[i].name.decode() for i in range(n_isas)]


def current_isa():
    return chosen.name.decode()


def select_isa(name):
    """Switch kernels. Models that have already scored keep the ones that they have."""
    global chosen
    names = usable_isas()
    if name not in names:
        raise ValueError(f"PROBKERN_ISA is {name!r}, but this processor offers {', '.join(names)}.")
    chosen = isas[<int>names.index(name)]


def exp_in_place(real[::1] x):
    kernels_for(sizeof(real)).exp(&x[0], x.shape[0], &x[0])


def log_in_place(real[::1] x):
    kernels_for(sizeof(real)).log(&x[0], x.shape[0], &x[0])


select_isa(os.environ.get("PROBKERN_ISA", "").strip().lower() or usable_isas()[0])
