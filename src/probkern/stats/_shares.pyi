from probkern._core.types import Array, Floats

def log_shares(
    shares: Array, powers: Floats, scales: Floats, constant: float, tolerance: float
) -> tuple[Floats, bool]: ...
