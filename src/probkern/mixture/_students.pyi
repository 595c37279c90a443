from typing import final

from probkern._core._moments import Accumulator, Moments
from probkern._core._scoring import Scorer
from probkern._core.types import Floats

@final
class StudentScorer(Scorer):
    gaussians: Scorer
    def __init__(
        self, gaussians: Scorer, dfs: Floats, gaussian_peaks: Floats, peak_gains: Floats, digamma_gaps: Floats
    ) -> None: ...

@final
class StudentSums(Accumulator):
    def __init__(self, scorer: StudentScorer, moments: Moments) -> None: ...
