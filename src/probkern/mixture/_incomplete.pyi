from typing import final

from probkern._core._moments import Moments
from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.types import Array, Floats

class Marginals(Scorer):
    def __init__(self, whole: Scorer, means: Floats, whiteners: Floats, constants: Floats, diagonal: bool) -> None: ...
    def impute(self, mixture: Scorer, roots: Floats, rows: Rows) -> Array: ...

@final
class ExpectedMoments(Moments):
    def __init__(self, centres: Floats, diagonal: bool, itemsize: int, marginals: Marginals) -> None: ...
