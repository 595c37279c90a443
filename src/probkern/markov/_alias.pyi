from typing import final

import numpy as np

from probkern._core.types import Array, Floats

@final
class AliasTables:
    n_states: int
    def __init__(self, weights: Floats) -> None: ...
    def walk(self, origins: Array, paths: Array, bit_generator: np.random.BitGenerator) -> None: ...
