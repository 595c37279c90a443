from typing import final

from probkern._core.types import Array, Floats

@final
class Rows:
    data: Array | list[Array]
    names: tuple[str, ...] | None
    weights: Array | None
    n_rows: int
    n_features: int
    itemsize: int
    heaviest_row: int
    weight_scale: float
    total_weight: float
    has_zero_weights: bool
    def __init__(
        self, data: Array | list[Array], names: tuple[str, ...] | None = None, weights: Array | None = None
    ) -> None: ...
    def with_weights(self, weights: Array) -> Rows: ...
    def filled(self, values: Floats | float) -> Rows: ...
    def take(self, index: slice | Array) -> Floats: ...
