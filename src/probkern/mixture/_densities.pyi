from typing import final

from probkern._core._scoring import Scorer
from probkern._core.types import Floats

@final
class Densities(Scorer):
    def __init__(self, formulas: list[tuple[int, list[float]]], log_weights: Floats) -> None: ...

@final
class Gammas(Scorer):
    def __init__(self, matrix: Floats, constants: Floats, unit: float) -> None: ...
