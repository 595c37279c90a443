from collections.abc import Callable
from typing import Any, final

from probkern.mcmc._target import Target

@final
class PythonTarget(Target):
    def __init__(self, function: Callable[..., Any], dim: int, wants_gradient: bool) -> None: ...

@final
class CompiledTarget(Target):
    def __init__(self, address: int, data: int, dim: int, is_wide: bool, owners: object) -> None: ...

def opened(capsule: object) -> tuple[int, int]: ...
