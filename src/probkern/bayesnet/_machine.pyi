from enum import IntEnum
from typing import final

from probkern._core.types import Array, Floats

class Action(IntEnum):
    CONTRACT = 0
    SLICE = 1
    INDICATE = 2
    SOFTEN = 3
    RESCALE = 4
    TOTAL = 5
    POSTERIOR = 6
    LIKELIEST = 7
    COUNT = 8

@final
class Program:
    def __init__(
        self,
        steps: Array,
        offsets: Array,
        constants: Floats,
        width: int,
        arena_size: int,
        work: float,
        sizes: list[int],
        is_complete: list[bool],
        n_likelihoods: int,
        n_counts: int,
        output_sizes: list[int],
    ) -> None: ...
    def run(
        self, codes: Array, outputs: list[Floats], likelihoods: Floats | None = None, weights: Floats | None = None
    ) -> Floats: ...
    def trace(self, codes: Array, outputs: list[Floats], likelihoods: Floats | None) -> tuple[Floats, Floats]: ...
