from collections.abc import Callable

from probkern._core.types import Floats

def first_crossing(
    excess: Callable[..., Floats], low: Floats, high: Floats, *given: Floats, smooth: bool
) -> Floats: ...
