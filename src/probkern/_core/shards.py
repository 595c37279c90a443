"""Input that is never held whole: a Dask collection, or a large memory map."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from probkern._core.errors import counting_from
from probkern._core.types import Array

Chosen = Mapping[int, tuple[Any, ...]]  # by the number of a shard, more arguments for its call

ROWS_PER_SLICE = 1 << 19


def is_lazy(value: object) -> bool:
    """Whether it is a Dask collection, or a dict of columns that has one."""
    if isinstance(value, dict):
        return any(map(is_lazy, value.values()))
    return type(value).__module__.startswith("dask")


def sliced(value: Any, start: int, stop: int) -> Any:
    """Some rows of an array, a list, a frame or a dict of columns. What has no rows stands for all of them."""
    if isinstance(value, dict):
        return {name: sliced(column, start, stop) for name, column in value.items()}
    return getattr(value, "iloc", value)[start:stop] if has_rows(value) else value


def has_rows(value: object) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str) and getattr(value, "shape", None) != ()


class Shards:
    """Some arguments with an entry per row, all cut at the same rows. Shard i begins at `starts[i]`."""

    starts: Array

    def reduce[T](self, work: Callable[..., T], merge: Callable[[T, T], T], chosen: Chosen | None = None) -> T:
        """Call `work` on the pieces of each shard, where they lie. Results merge in order, wherever they were made."""
        raise NotImplementedError

    def column(self, work: Callable[..., Array], dtype: type) -> Any:
        """The results of `work`, one value per row, end to end."""
        raise NotImplementedError

    def map[T](self, work: Callable[..., T], chosen: Chosen | None = None) -> list[T]:
        return self.reduce(lambda *pieces: [work(*pieces)], operator.add, chosen)

    @property
    def filled(self) -> Chosen:
        """The shards that have rows, or else the first, for its columns."""
        return dict.fromkeys(np.flatnonzero(np.diff(self.starts)).tolist() or [0], ())


class Slices(Shards):
    def __init__(self, X: Array, others: Mapping[str, Any]) -> None:
        self.values = X, *others.values()
        self.starts = np.append(np.arange(0, len(X), ROWS_PER_SLICE), len(X))
        for name, value in others.items():
            require_length(name, len(value) if has_rows(value) else len(X), len(X))

    def reduce[T](self, work: Callable[..., T], merge: Callable[[T, T], T], chosen: Chosen | None = None) -> T:
        return reduce(merge, (self._call(work, i, more) for i, more in (chosen or self.filled).items()))

    def column(self, work: Callable[..., Array], dtype: type) -> Array:
        result = np.empty(self.starts[-1], dtype)
        for i in self.filled:
            result[self.starts[i] : self.starts[i + 1]] = self._call(work, i, ())
        return result

    def _call[T](self, work: Callable[..., T], i: int, more: Sequence[Any]) -> T:
        start, stop = self.starts[i : i + 2].tolist()
        with counting_from(start):
            return work(*(sliced(value, start, stop) for value in self.values), *more)


def require_length(name: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise ValueError(f"{name} has {length} entries, but there are {n_rows} rows. Pass one for each row.")


def shards_of(X: Any, **others: Any) -> Shards | None:
    """None for input that is in memory, or small."""
    if type(X) is np.ndarray and (X.base is None or X.size <= ROWS_PER_SLICE):
        return None
    if is_lazy(X):
        from probkern._core.lazy import Partitions

        return Partitions(X, others)
    return Slices(X, others) if _is_mapped(X) and X.ndim == 2 and len(X) > ROWS_PER_SLICE else None


def _is_mapped(value: Any) -> bool:
    """Views too, which `np.asarray` gives a plain type."""
    while isinstance(value, np.ndarray) and not isinstance(value, np.memmap):
        value = value.base
    return isinstance(value, np.memmap)
