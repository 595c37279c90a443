from typing import final

from probkern._core.types import Floats

@final
class Transitions:
    def __init__(self, matrix: Floats) -> None: ...
