from typing import Any

from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.types import Array, Floats
from probkern.hmm._chain import Transitions

def forward(
    scorer: Scorer,
    transitions: Transitions,
    initial: Floats,
    rows: Rows,
    starts: Array,
    refuse_nonfinite: bool,
    finals: Floats | None = None,
    filtered: Floats | None = None,
    in_logs: Array | None = None,
    only_logs: bool = False,
    normalizes: bool = False,
) -> Floats: ...
def smooth(
    scorer: Scorer,
    transitions: Transitions,
    initial: Floats,
    rows: Rows,
    starts: Array,
    refuse_nonfinite: bool,
    out: Floats,
    weights: Floats | None = None,
    counts: bool = False,
) -> Any: ...
def viterbi(
    scorer: Scorer, transitions: Transitions, initial: Floats, rows: Rows, starts: Array, refuse_nonfinite: bool
) -> tuple[Floats, Array]: ...
