from probkern._core.types import Array, Floats

N_TERMS: int
N_OCTAVES: int

def evaluate(x: Array, centre: float, layout: Array, powers: Floats) -> tuple[Floats, Array]: ...
