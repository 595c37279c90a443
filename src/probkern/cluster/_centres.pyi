from probkern._core._scoring import Scorer
from probkern._core.types import Floats

class Centres(Scorer):
    def __init__(self, centres: Floats, scales: Floats | None, itemsize: int) -> None: ...
