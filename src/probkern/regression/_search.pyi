from typing import final

from probkern._core._rows import Rows
from probkern._core.types import Floats

@final
class Search:
    @property
    def parameters(self) -> tuple[Floats, Floats]: ...
    @property
    def objectives(self) -> list[float]: ...
    @property
    def has_collapsed(self) -> bool: ...
    def __init__(
        self, features: Rows, targets: Rows, basis: Floats, centre: Floats, unit: float, least_scale: float
    ) -> None: ...
    def climb(self, least_slope: float, max_iter: int, longest_step: float) -> bool: ...
