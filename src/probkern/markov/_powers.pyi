from collections.abc import Callable

from probkern._core.types import Floats

def advance(
    rows: Floats | None,
    transitions: Floats,
    steps: list[int],
    multiply: Callable[[Floats, Floats], Floats] | None = None,
) -> Floats: ...
def trajectories(rows: Floats, transitions: Floats, length: int) -> Floats: ...
def product(rows: Floats, matrix: Floats) -> Floats: ...
