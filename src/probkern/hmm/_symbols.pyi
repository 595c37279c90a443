from probkern._core._scoring import Scorer
from probkern._core.types import Floats

class Symbols(Scorer):
    def __init__(self, general: Scorer, probabilities: Floats) -> None: ...
