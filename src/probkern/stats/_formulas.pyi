from collections.abc import Callable
from typing import Any, final

from numpy.typing import ArrayLike, DTypeLike

from probkern._core.types import Array, Floats, Out, Precision

@final
class Formula:
    def __init__(self, name: str, of_counts: bool = False) -> None: ...
    def __call__(
        self, x: ArrayLike, parameters: tuple[Any, ...], out: Array | None = None, dtype: DTypeLike | None = None
    ) -> Any: ...
    def bound(self, parameters: tuple[Any, ...]) -> tuple[int, list[float]]: ...
    def total(
        self, x: ArrayLike, parameters: tuple[Any, ...], weights: Array | None = None, with_squares: bool = False
    ) -> Any: ...
    def over_last_axis(
        self,
        x: Array,
        parameters: tuple[Any, ...],
        expected: ArrayLike,
        tolerance: float,
        mark: float,
        start: float = 0.0,
    ) -> Floats: ...

@final
class MassLookUp:
    def __init__(self, log: bool, general: Callable[..., Any]) -> None: ...
    def __call__(self, k: Any, parameters: tuple[Any, ...], out: Out, dtype: Precision) -> Any: ...

def look_up(table: Floats, x: ArrayLike, loc: float, whole_only: bool) -> Floats: ...
def extremes(x: Array) -> tuple[float, float]: ...
