"""Arrays as NPY 1.0. The reader evaluates nothing, and allocates no more than it was given."""

import io
import math
import re
import sys
from typing import Any

import numpy as np

from probkern._core.types import Array

MAGIC = b"\x93NUMPY\x01\x00"
# The dtypes that are the same on every machine.
DTYPE = re.compile(r"\|[biu]1|<[iuf][248]|(?:<U|\|S)[1-9]\d{0,7}|<[Mm]8\[(?:[YMWDhm]|[munpfa]?s)\]")
HEADER = re.compile(r"\{'descr': '([^']*)', 'fortran_order': (True|False), 'shape': \(([0-9, ]*)\), \} *\n")
MOST_AXES = 32
MOST_EMPTY_SPAN = 2**22  # a sum along the axis of length 0 would have this many elements


def portable(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return parse_dtype(dtype.newbyteorder("<").str)


def parse_dtype(text: str) -> np.dtype[Any]:
    if not DTYPE.fullmatch(text):
        raise ValueError(f"a file holds no arrays of dtype {text!r}.")
    return np.dtype(text)


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) > MOST_AXES or (0 in shape and math.prod(filter(None, shape)) > MOST_EMPTY_SPAN):
        raise ValueError(f"a file holds no arrays of shape {shape}.")


def render(array: Array) -> bytes:
    """The order of the axes in memory is kept, as it can decide the last bit of a product."""
    file = io.BytesIO()
    np.lib.format.write_array(file, array.astype(portable(array.dtype), order="K"), (1, 0), allow_pickle=False)
    return file.getvalue()


def parse(data: bytes) -> Array:
    start = 10 + int.from_bytes(data[8:10], "little")
    if not data.startswith(MAGIC) or not (header := HEADER.fullmatch(data[10:start].decode("latin-1"))):
        raise ValueError("an array has no valid NPY 1.0 header.")
    dtype, shape = parse_dtype(header[1]), tuple(map(int, re.findall(r"\d+", header[3])))
    check_shape(shape)
    if math.prod(shape) * dtype.itemsize != len(data) - start:
        raise ValueError(f"an array claims shape {shape} and dtype {dtype}, but has {len(data) - start} bytes.")
    flat = np.frombuffer(data, dtype, offset=start).astype(dtype.newbyteorder("="))  # aligned and writable
    unit, most = {"b": (np.uint8, 1), "U": (np.uint32, sys.maxunicode)}.get(dtype.kind, (None, 0))
    if unit and flat.view(unit).max(initial=0) > most:
        raise ValueError(f"an array has bytes that are no values of dtype {dtype}.")
    return flat.reshape(shape, order="F" if header[2] == "True" else "C")
