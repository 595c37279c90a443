from probkern._core._rows import Rows
from probkern._core.types import Floats

class Accumulator:
    n_features: int
    n_components: int
    n_statistics: int

class Moments(Accumulator):
    def __init__(self, centres: Floats, diagonal: bool, itemsize: int) -> None: ...
    def finish(self, statistics: Floats) -> tuple[Floats, Floats, Floats, float]: ...
    def sums(self, rows: Rows) -> Floats: ...
