from probkern._core.types import Floats

class Transitions:
    def __init__(self, matrix: Floats) -> None: ...
