from probkern._core._moments import Accumulator
from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.types import Floats

def expect(scorer: Scorer, accumulator: Accumulator, rows: Rows) -> tuple[float, Floats]: ...
