from probkern._core.types import Array

def log_sums(
    x: Array,
    weights: Array | None,
    block: tuple[int, int, int],
    shape: tuple[int, ...],
    itemsize: int,
    with_signs: bool,
    out: Array | None,
) -> tuple[Array, Array | None]: ...
def normalize(x: Array, block: tuple[int, int, int], itemsize: int, log: bool, out: Array | None) -> Array: ...
