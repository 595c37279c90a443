from typing import Any, final

from probkern._core.types import Floats
from probkern.mcmc._walker import Walker

class Hamiltonian(Walker):
    def turn_about(self, centre: Floats | None) -> None: ...
    def find_step_size(self) -> None: ...

@final
class Hmc(Hamiltonian):
    path_length: float
    most_steps: int
    def __init__(self, *start: Any, path_length: float) -> None: ...

@final
class Nuts(Hamiltonian):
    max_depth: int
    def __init__(self, *start: Any, max_depth: int) -> None: ...
