from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.types import Floats

def guess_columns(features: Rows, targets: Rows) -> tuple[Floats, Floats]: ...
def factor_table(
    features: Rows, targets: Rows, centre: Floats, spreads: Floats, itemsize: int, log_weights: Scorer | None
) -> tuple[Floats, bool]: ...
def factor_curvature(
    features: Rows, targets: Rows, basis: Scorer, centre: float, unit: float, mean: Floats, log_scale: Floats
) -> tuple[Floats, float]: ...
