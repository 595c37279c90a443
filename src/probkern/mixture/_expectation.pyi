from typing import final

from probkern._core._moments import Accumulator
from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.types import Array, Floats

def expect(rows: Rows, scorer: Scorer, accumulator: Accumulator) -> Floats: ...

@final
class Labelled(Scorer):
    def __init__(self, scorer: Scorer, labels: Array) -> None: ...
