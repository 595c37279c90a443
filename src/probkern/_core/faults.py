"""Finds and names the cells that a loop could not use."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from probkern._core._rows import Rows
from probkern._core.blocks import AnyRows
from probkern._core.errors import row_number
from probkern._core.types import Array, Floats

CELLS_PER_SCAN = 1 << 18
NAN_REMEDY = (
    "Drop or impute such rows, or set nan_policy='propagate' to pass over them. "
    "Mixtures and HMMs also take 'marginalize', for missing cells."
)


def column_label(rows: AnyRows, column: int) -> str:
    return f"column {rows.names[column]!r}" if rows.names else f"column {column}"


def _scan(rows: Rows) -> Iterator[tuple[slice, Floats]]:
    step = max(1, CELLS_PER_SCAN // rows.n_features)
    for start in range(0, rows.n_rows, step):
        part = slice(start, start + step)
        yield part, rows.take(part)


def finite_rows(rows: Rows) -> NDArray[np.bool_]:
    finite = np.empty(rows.n_rows, dtype=bool)
    for part, block in _scan(rows):
        finite[part] = np.isfinite(block).all(axis=1)
    return finite


def largest_cell(rows: Rows) -> float:
    """Of those that are finite."""
    return max((block.max(where=np.isfinite(block), initial=-np.inf) for _, block in _scan(rows)), default=-np.inf)


def first_fault(
    rows: AnyRows, is_faulty: Callable[[Floats], Array], weighted_only: bool = False
) -> tuple[str, float] | None:
    """The place and value of the first such cell. The loops notice faults for free, so this runs once they have."""
    return next(filter(None, rows.map(_first_fault, is_faulty, weighted_only)), None)


def _first_fault(rows: Rows, is_faulty: Callable[[Floats], Array], weighted_only: bool) -> tuple[str, float] | None:
    for part, block in _scan(rows):
        faulty = is_faulty(block)
        if weighted_only and rows.weights is not None:
            faulty[rows.weights[part] == 0] = False
        if faulty.any():
            row, column = np.argwhere(faulty)[0]
            return f"row {row_number(part.start + row)}, {column_label(rows, column)}", block[row, column]
    return None


def require_finite(
    rows: AnyRows, name: str = "X", remedy: str = NAN_REMEDY, *, weighted_only: bool = False, missing_ok: bool = False
) -> None:
    """Name the first infinity, or NaN unless `missing_ok`."""
    if fault := first_fault(rows, np.isinf if missing_ok else lambda block: ~np.isfinite(block), weighted_only):
        place, value = fault
        raise ValueError(f"{name} contains {'NaN' if np.isnan(value) else 'infinity'} in {place}. {remedy}")


def require_cells(rows: Rows, is_valid: Callable[[Floats], Array], missing_ok: bool, expected: str) -> None:
    """Name the first cell of X that is not finite, or is not what is `expected`."""
    require_finite(rows, missing_ok=missing_ok)
    if fault := first_fault(rows, lambda block: ~(is_valid(block) | np.isnan(block))):
        raise ValueError(f"X has {fault[1]:.15g} in {fault[0]}, but each cell must be {expected}")
