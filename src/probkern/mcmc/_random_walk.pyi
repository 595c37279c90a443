from collections.abc import Callable
from typing import Any, final

from probkern._core.types import Floats
from probkern.mcmc._walker import Walker

class RandomWalk(Walker):
    def __init__(self, *start: Any) -> None: ...

@final
class Proposing(RandomWalk):
    def __init__(self, *start: Any, proposal: Callable[..., Any], bounds: Floats) -> None: ...
