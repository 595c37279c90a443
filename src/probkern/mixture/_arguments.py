"""Checks on what callers pass to a mixture."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from probkern._core.arguments import Domain, integer_from, one_of
from probkern._core.errors import row_number
from probkern._core.intake import checked_floats, real_array
from probkern._core.types import Array, Floats
from probkern.mixture._updates import first_off_simplex
from probkern.stats._formulas import extremes

_COUNT = integer_from(1)
CANDIDATES = Domain(
    "a list or range of such to choose from",
    lambda x: isinstance(x, list | tuple | range | np.ndarray) and np.size(x) > 0 and all(map(_COUNT.contains, x)),
)


def distributions(value: ArrayLike, name: str, shape: tuple[int | None, ...]) -> Floats:
    """Probabilities that sum to 1 along the last axis."""
    array = checked_floats(value, name, shape)
    if (first := first_off_simplex(array, 1e-6)) >= 0:
        at = np.array(np.unravel_index(first, array.shape[:-1]), int)
        row = array[tuple(at)]
        raise ValueError(
            f"{name}{at.tolist() or ''} must be non-negative and sum to 1, but its least entry is {row.min():g} "
            f"and its sum {row.sum():.8g}."
        )
    return array


def within(value: ArrayLike, name: str, shape: tuple[int | None, ...], low: float, high: float) -> Floats:
    array = checked_floats(value, name, shape)
    least, greatest = extremes(array.ravel())
    if least < low or greatest > high:
        at = np.argwhere((array < low) | (array > high))[0]
        raise ValueError(f"{name}{at.tolist()} is {array[tuple(at)]:g}, but must be from {low:g} to {high:g}.")
    return array


def frozen_masks(frozen: Any, parameters: tuple[str, ...], n_components: int) -> dict[str, Array]:
    """From a name, some names, or {name: components}, to {name: mask}."""
    if not isinstance(frozen, Mapping):
        names = frozen if isinstance(frozen, Iterable) and not isinstance(frozen, str) else [frozen]
        frozen = dict.fromkeys(() if frozen is None else names, slice(None))
    masks = {}
    for name, which in frozen.items():
        one_of(*parameters).check("Each name in frozen", name)
        mask = np.zeros(n_components, dtype=bool)
        try:
            mask[list(which) if isinstance(which, Iterable) else which] = True
        except IndexError:
            raise ValueError(f"frozen[{name!r}] must list components below {n_components}, not {which!r}.") from None
        if mask.any():
            masks[name] = mask
    return masks


def checked_labels(labels: ArrayLike | None, n_rows: int, name: str = "labels") -> NDArray[np.int32] | None:
    """None if no row has one."""
    if labels is None:
        return None
    array = real_array(labels, name)
    if array.shape != (n_rows,):
        raise ValueError(f"{name} has shape {array.shape}, but X has {n_rows} rows.")
    array = np.where(np.isnan(array), -1, array) if array.dtype.kind == "f" else array
    if (faulty := (array < -1) | (array >= 2**31) | (array != np.floor(array))).any():
        row = faulty.argmax()
        place = f"{name}[{row_number(row)}]"
        raise ValueError(f"{place} is {array[row]}, but must number a component, or be -1 or NaN if unknown.")
    return array.astype(np.int32) if n_rows and array.max() >= 0 else None
