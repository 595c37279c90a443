from probkern._core.types import Array, Floats
from probkern.hmm._chain import Transitions

def draw_path(
    transitions: Transitions, filtered: Floats, in_logs: Array, starts: Array, uniforms: Floats, path: Array
) -> None: ...
def ungrouped(draws: Array, states: Array) -> Array: ...
