from numpy.typing import DTypeLike

from probkern._core.types import Floats
from probkern.mcmc._metric import Metric

class Walker:
    stat_types: dict[str, DTypeLike]
    n_evaluations: int
    step_size: float
    thin: int
    def use(self, metric: Metric) -> None: ...
    def tune(self, target: float, damping: float) -> None: ...
    def settle(self) -> None: ...
    def advance(self, draws: Floats, stats: Floats) -> None: ...
