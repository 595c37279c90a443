from numpy.typing import ArrayLike

from probkern._core._scoring import Scorer
from probkern._core.types import Floats

def fits_float32(means: Floats, whiteners: Floats) -> bool: ...
def gaussian_scorer(
    means: Floats, whiteners: Floats, constants: ArrayLike, diagonal: bool, itemsize: int
) -> Scorer: ...
