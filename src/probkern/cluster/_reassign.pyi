from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.types import Array, Floats

def reassign(
    scorer: Scorer, means: Floats, rows: Rows, labels: Array, limits: Array | None, wear: Array, share: float
) -> tuple[float, Floats]: ...
def take_gains(gains: Floats, tallies: Floats, means: Floats, scales: Floats | None) -> tuple[bool, float]: ...
