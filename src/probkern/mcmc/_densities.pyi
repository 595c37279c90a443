from collections.abc import Callable, Sequence

from probkern._core.types import Floats
from probkern.mcmc._target import Target

class Independent(Target):
    def __init__(self, family: str, parameters: Floats) -> None: ...

class Ellipsoid(Target):
    def __init__(self, centre: Floats, whitener: Floats, log_peak: float, df: float) -> None: ...

class WeightedSum(Target):
    def __init__(self, targets: Sequence[Target], weights: Floats) -> None: ...

class Interpreted(Target):
    def __init__(self, function: Callable[[Floats], tuple[float, Floats]], dim: int) -> None: ...
