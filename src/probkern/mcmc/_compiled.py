"""Recognises a compiled function, whoever compiled it."""

import ctypes
from typing import Any

import numpy as np

from probkern.mcmc._callbacks import CompiledTarget, opened

SIGNATURE = "int f(size_t dim, const double *x, double *grad, double *logp, const void *data)"
FUNCTION_POINTER: Any = ctypes.CFUNCTYPE(None).__base__


def compiled_target(function: Any, dim: int, data: Any) -> CompiledTarget | None:
    """From a numba cfunc, a ctypes function or a scipy.LowLevelCallable. None for anything else."""
    own_data = 0
    if hasattr(function, "user_data"):
        result, _, listed = function.signature.partition("(")
        address, own_data = opened(tuple.__getitem__(function, 0))
        arguments = [each.strip() for each in listed.rstrip(") ").split(",")]
        fits = len(arguments) == 5 and ["*" in each for each in arguments] == [False] + [True] * 4
        fits = fits and not any("float" in each for each in arguments)
        is_wide = "long" in result or "64" in result
        fits = fits and (is_wide or "int" in result)
    elif isinstance(pointer := getattr(function, "ctypes", function), FUNCTION_POINTER):
        address, declared = ctypes.cast(pointer, ctypes.c_void_p).value or 0, pointer.argtypes
        is_wide = pointer.restype in (ctypes.c_int64, ctypes.c_longlong)
        fits = is_wide or pointer.restype in (ctypes.c_int, ctypes.c_int32)
        doubles = (ctypes.POINTER(ctypes.c_double), ctypes.c_void_p)
        fits = fits and (not declared or (len(declared) == 5 and all(each in doubles for each in declared[1:4])))
    else:
        return None
    if not fits:
        raise TypeError(f"A compiled target must have the signature {SIGNATURE}, or the same with an int64 result.")
    return CompiledTarget(address, own_data if data is None else _address_of(data), dim, is_wide, (function, data))


def _address_of(data: Any) -> int:
    if isinstance(data, np.ndarray):
        if not data.flags.c_contiguous:
            raise ValueError("data must be contiguous. Pass np.ascontiguousarray(data).")
        return int(data.ctypes.data)
    try:
        return ctypes.cast(data, ctypes.c_void_p).value or 0
    except ctypes.ArgumentError:
        raise TypeError(f"data must be an array, an address or a ctypes pointer, not {type(data).__name__}.") from None
