from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.types import Floats

def squared_errors(features: Rows, targets: Rows, line: Scorer) -> Floats: ...
