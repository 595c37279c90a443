from collections.abc import Callable

from probkern._core._moments import Accumulator
from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.types import Floats

class Layout:
    def __init__(self, values: list[Floats]) -> None: ...

class TableScorer(Scorer):
    def __init__(
        self,
        layout: Layout,
        constants: Floats,
        logs: Floats,
        marginalizes: bool,
        skips_unknown: bool,
        check: Callable[[Rows], None],
    ) -> None: ...

class TableCounts(Accumulator):
    def __init__(self, layout: Layout, n_components: int) -> None: ...
    def finish(self, statistics: Floats) -> tuple[Floats, Floats]: ...
