from probkern._core.types import Array, Floats

def enumerate_logs(
    logs: Floats, starts: Array, strides: Array, sizes: Array, result_strides: Array, result_size: int
) -> Floats: ...
