from probkern._core.types import Floats

SYMMETRY_TOLERANCE: float

def factor(covariances: Floats) -> tuple[Floats, Floats, Floats]: ...
