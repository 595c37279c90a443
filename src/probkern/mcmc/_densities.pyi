from collections.abc import Sequence
from typing import final

from probkern._core.types import Floats
from probkern.mcmc._target import Target

@final
class Independent(Target):
    def __init__(self, family: str, parameters: Floats) -> None: ...

@final
class Ellipsoid(Target):
    def __init__(self, centre: Floats, whitener: Floats, log_peak: float, df: float) -> None: ...

@final
class WeightedSum(Target):
    def __init__(self, targets: Sequence[Target], weights: Floats) -> None: ...
