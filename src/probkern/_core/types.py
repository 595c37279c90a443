"""Names for annotations."""

from typing import Any, Protocol, cast, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.float64]
type Out = Array | None
type Precision = DTypeLike | None
type State = str | int | float | bool  # of a categorical variable
type Table = Any  # anything that NumPy reads as a matrix, or a data frame
type Seed = Any  # what np.random.default_rng takes, or a RandomState


class Unbound[**Arguments](Protocol):
    def __call__(_, self: Any, *args: Arguments.args, **kwds: Arguments.kwargs) -> Any: ...


class Elementwise[**Arguments](Protocol):
    @overload
    def __call__(self, x: Array, /, *args: Any, **kwds: Any) -> Array: ...
    @overload
    def __call__(self, *args: Arguments.args, **kwds: Arguments.kwargs) -> Any: ...


def elementwise[**Arguments](method: Unbound[Arguments]) -> Elementwise[Arguments]:
    """Tells type checkers that an array gives an array. What a scalar gives depends on the parameters' shapes."""
    return cast("Elementwise[Arguments]", method)
