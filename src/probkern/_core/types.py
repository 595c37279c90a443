"""Names for annotations."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Out: TypeAlias = Array | None
Precision: TypeAlias = DTypeLike | None
State: TypeAlias = str | int | float | bool  # of a categorical variable
Table: TypeAlias = Any  # anything that NumPy reads as a matrix, or a data frame
Seed: TypeAlias = Any  # what np.random.default_rng takes, or a RandomState
