from typing import final

from probkern._core.types import Floats
from probkern.mcmc._glm_units import Prior, Units
from probkern.mcmc._target import Target

@final
class OnePass(Target):
    def __init__(
        self, units: Units, prior: Prior, constant: float, design: Floats, y: Floats, is_poisson: bool
    ) -> None: ...

@final
class LeastSquares(Target):
    def __init__(self, units: Units, prior: Prior, triangle: Floats, n_rows: float, sigma_mean: float) -> None: ...
