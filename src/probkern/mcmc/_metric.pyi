from typing import final

from probkern._core.types import Floats

@final
class Metric:
    def __init__(self, scales: Floats, directions: Floats, stretches: Floats) -> None: ...
