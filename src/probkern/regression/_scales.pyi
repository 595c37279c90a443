from typing import final

from probkern._core._affine import Affine
from probkern._core._scoring import Scorer
from probkern._core.types import Floats

@final
class LogLinear(Affine): ...

@final
class Widened(Scorer):
    def __init__(self, quadratic: Scorer, noises: Floats) -> None: ...
