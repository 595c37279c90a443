from typing import final

from probkern._core._moments import Accumulator
from probkern._core._scoring import Scorer
from probkern._core.types import Floats

class LogLinear(Scorer):
    def __init__(
        self, constants: Floats, on_x: Floats, on_rest: Floats | None, slope: float, marginalizes: bool, itemsize: int
    ) -> None: ...

@final
class Bits(LogLinear): ...

class Counts(LogLinear):
    def __init__(
        self, constants: Floats, on_x: Floats, on_rest: Floats | None, marginalizes: bool, typical: float
    ) -> None: ...

@final
class Multinomials(Counts): ...

@final
class LargePoissons(Counts):
    def __init__(self, constants: Floats, rates: Floats, marginalizes: bool) -> None: ...

@final
class WeightedSums(Accumulator):
    def __init__(self, n_components: int, n_features: int, slope: float, marginalizes: bool, itemsize: int) -> None: ...
