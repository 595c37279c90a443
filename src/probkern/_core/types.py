"""Names for annotations."""

from typing import Any, ParamSpec, Protocol, TypeAlias, cast, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Out: TypeAlias = Array | None
Precision: TypeAlias = DTypeLike | None
State: TypeAlias = str | int | float | bool  # of a categorical variable
Table: TypeAlias = Any  # anything that NumPy reads as a matrix, or a data frame
Seed: TypeAlias = Any  # what np.random.default_rng takes, or a RandomState

Arguments = ParamSpec("Arguments")


class Unbound(Protocol[Arguments]):
    def __call__(_, self: Any, *args: Arguments.args, **kwds: Arguments.kwargs) -> Any: ...


class Elementwise(Protocol[Arguments]):
    @overload
    def __call__(self, x: Array, /, *args: Any, **kwds: Any) -> Array: ...
    @overload
    def __call__(self, *args: Arguments.args, **kwds: Arguments.kwargs) -> Any: ...


def elementwise(method: Unbound[Arguments]) -> Elementwise[Arguments]:
    """Tells type checkers that an array gives an array. What a scalar gives depends on the parameters' shapes."""
    return cast("Elementwise[Arguments]", method)
