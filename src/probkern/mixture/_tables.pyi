from collections.abc import Callable
from typing import final

from probkern._core._moments import Accumulator
from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.types import Floats

@final
class Layout:
    def __init__(self, values: list[Floats]) -> None: ...

@final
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

@final
class TableCounts(Accumulator):
    def __init__(self, layout: Layout, n_components: int) -> None: ...
    def finish(self, statistics: Floats) -> tuple[Floats, Floats]: ...
