from collections.abc import Callable
from typing import Any, TypeVar, final

from probkern._core.types import Array, Floats

WEIGHTS_OVERFLOW: str
_T = TypeVar("_T")

@final
class Rows:
    data: Array | list[Array]
    names: tuple[str, ...] | None
    weights: Array | None
    labels: Array | None
    n_rows: int
    n_features: int
    itemsize: int
    heaviest_row: int
    weight_scale: float
    total_weight: float
    has_zero_weights: bool
    is_weighted: bool
    n_usable: int
    labels_in_use: list[int]
    def __init__(
        self, data: Array | list[Array], names: tuple[str, ...] | None = None, weights: Array | None = None
    ) -> None: ...
    def with_weights(self, weights: Array) -> Rows: ...
    def with_labels(self, labels: Array | None) -> Rows: ...
    def filled(self, values: Floats | float) -> Rows: ...
    def take(self, index: slice | Array) -> Floats: ...
    def packed(self) -> Rows: ...
    def subset(self, index: Array) -> Rows: ...
    def map(self, function: Callable[..., _T], *arguments: Any) -> list[_T]: ...
    def sum(self, function: Callable[..., _T], *arguments: Any) -> _T: ...
    def at(
        self, function: Callable[[Rows, Array], _T], positions: Array, masses: Array | None = None
    ) -> list[tuple[int, _T]]: ...

def plain_rows(X: object) -> Rows | None: ...
