from probkern._core._rows import Rows
from probkern._core.types import Array, Floats

def distinct_rows(rows: Rows, labels: Array | None, most: int) -> tuple[Floats, Array | None, Floats] | None: ...
