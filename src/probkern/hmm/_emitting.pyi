from typing import final

from probkern._core._moments import Accumulator
from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.types import Floats

def accumulate(accumulator: Accumulator, rows: Rows, shares: Floats) -> Floats: ...

@final
class Grouped(Scorer):
    members: Scorer
    def __init__(self, members: Scorer, size: int) -> None: ...

@final
class GroupedSums(Accumulator):
    def __init__(self, groups: Grouped, members: Accumulator) -> None: ...

@final
class Given(Scorer):
    def __init__(self, n_components: int, marginalizes: bool) -> None: ...
