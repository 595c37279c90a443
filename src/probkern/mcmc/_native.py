"""What a sampler knows of a target that is probkern's own."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from probkern._core.types import Floats
from probkern.mcmc._target import Target


class Native(NamedTuple):
    target: Target
    # Draws n points (n, dim) strictly inside the support, spread about as the target is.
    # They are the chains' starts, and give the first metric.
    starts: Callable[[int, np.random.Generator], Floats]
    bounds: Floats | None = None  # (dim, 2), infinite where there is none
    names: list[str] | None = None
    # From the target's points (..., dim) to the caller's, where they differ. Then `init` and `bounds` do not apply.
    finish: Callable[[Floats], Floats] | None = None
