from typing import final

from probkern._core.types import Floats
from probkern.mcmc._target import Target

@final
class Bounded(Target):
    def __init__(self, inner: Target, bounds: Floats) -> None: ...
    def constrain(self, points: Floats) -> Floats: ...
    def free(self, x: Floats) -> Floats: ...
