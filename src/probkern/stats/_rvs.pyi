from typing import Any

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
