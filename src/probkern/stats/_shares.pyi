from typing import final

from probkern._core._scoring import Scorer
from probkern._core.types import Floats

@final
class LogShares(Scorer):
    def __init__(self, powers: Floats, scales: Floats, constant: float, tolerance: float) -> None: ...
