from typing import Any, final

import numpy as np

from probkern._core.types import Out, Precision, Seed

def rvs(
    self: Any,
    *args: Any,
    size: Any = None,
    random_state: Seed = None,
    rng: Seed = None,
    out: Out = None,
    dtype: Precision = None,
    **kwds: Any,
) -> Any: ...

@final
class Sampler:
    def __init__(self, family: str, n_shapes: int, of_counts: bool) -> None: ...
    def __call__(
        self, parameters: tuple[Any, ...], size: Any, rng: np.random.Generator, out: Out = None, dtype: Precision = None
    ) -> Any: ...
