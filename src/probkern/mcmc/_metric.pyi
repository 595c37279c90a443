from probkern._core.types import Floats

class Metric:
    def __init__(self, scales: Floats, directions: Floats, stretches: Floats) -> None: ...
