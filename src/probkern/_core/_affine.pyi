from probkern._core._scoring import Scorer
from probkern._core.types import Floats

class Affine(Scorer):
    def __init__(self, matrix: Floats, constants: Floats, centre: Floats | None, itemsize: int) -> None: ...
