from typing import Any, final

import numpy as np

from probkern._core.types import Out, Precision

@final
class Sampler:
    def __init__(self, family: str, of_counts: bool) -> None: ...
    def __call__(
        self, parameters: tuple[Any, ...], size: Any, rng: np.random.Generator, out: Out = None, dtype: Precision = None
    ) -> Any: ...
