from numpy.typing import ArrayLike

from probkern._core.types import Floats

class Target:
    dim: int
    needs_gil: bool
    def __call__(self, x: ArrayLike) -> tuple[float, Floats]: ...
