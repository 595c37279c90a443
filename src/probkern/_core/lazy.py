"""All that knows of Dask. It is imported only once a caller has passed one of its collections."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from itertools import pairwise, zip_longest
from typing import Any
from uuid import uuid4

import cloudpickle
import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from probkern._core.errors import counting_from
from probkern._core.intake import real_array
from probkern._core.shards import Chosen, Shards, has_rows, is_lazy, require_length, sliced
from probkern._core.types import Array

FAN_IN = 16  # results per merging task
# Through these steps of a frame, Dask may skip unused columns. The classes are private; any other step is only slower.
STEPS_IN_ORDER = ("IO", "Blockwise", "Repartition", "Concat", "Partitions")


def _task(function: Callable[..., Any], *arguments: Any) -> Any:
    return dask.delayed(function, pure=False)(*arguments)


class Sealed:
    """Hides a value from Dask, which would hash it, look inside it, and ship its arrays unaligned."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (cloudpickle.dumps(self.value, protocol=4),)


def _unpickled(pickled: bytes) -> Sealed:
    return Sealed(cloudpickle.loads(pickled))


def _shared(value: Any) -> Any:
    """A sealed node, which goes to each worker once however many tasks use it."""
    return dask.delayed(Sealed(value), pure=False, traverse=False)


def _constant(value: Any) -> Any:
    return _task(getattr, Sealed(value), "value")


def _is_array(value: Any) -> bool:
    return isinstance(value, da.Array)


def _is_scalar(value: Any) -> bool:
    """Such as a column's mean."""
    return np.ndim(getattr(value, "_meta", [])) == 0


def _require_rows(value: Any) -> None:
    if not hasattr(value, "_meta") or _is_scalar(value):
        raise ValueError(f"Expected a Dask array or frame with rows, not {value!r}. Call .compute() on it.")
    if _is_array(value) and math.isnan(sum(value.shape[1:])):
        raise ValueError("Dask does not know the number of this array's columns. Call .compute_chunk_sizes() on it.")


# ---- Cutting by rows ----


def _lengths(value: Any, count: bool) -> tuple[Any, ...]:
    """Of each block of rows. Where Dask does not know them they are NaN, unless it may `count`."""
    if isinstance(value, dict):
        return _lengths(next(filter(is_lazy, value.values())), count)
    _require_rows(value)
    known = value.chunks[0] if _is_array(value) else (math.nan,) * value.npartitions
    if not count or not math.isnan(sum(known)):
        return tuple(known)
    return tuple(dask.compute(*(_task(len, block) for block in _blocks(value))))


def _whole_rows(array: Any) -> Any:
    return array.rechunk(dict.fromkeys(range(1, array.ndim), -1))


def _blocks(value: Any) -> list[Any]:
    """Left to optimise X and y apart, Dask would merge their Parquet partitions differently, or shuffle each anew."""
    if _is_array(value):
        return list(_whole_rows(value).to_delayed().ravel())
    keeps_order = all(any(cls.__name__ in STEPS_IN_ORDER for cls in type(step).__mro__) for step in value.expr.walk())
    return list((value.simplify() if keeps_order else value).to_delayed(optimize_graph=False))


def _cut(value: Any, name: str, lengths: tuple[Any, ...]) -> list[Any]:
    """A delayed piece of `value` for each block of these lengths."""
    if isinstance(value, dict):
        columns = [_cut(column, f"Column {key!r}", lengths) for key, column in value.items()]
        return [_task(_as_dict, _constant(list(value)), *pieces) for pieces in zip(*columns, strict=True)]
    if not (is_lazy(value) or has_rows(value)):
        return [_constant(value)] * len(lengths)
    if math.isnan(n_rows := sum(lengths)):
        if not is_lazy(value) or len(_lengths(value, False)) != len(lengths):
            raise ValueError(f"{name} is not in the same partitions as the others. Put them in one Dask frame.")
        return _blocks(value)
    own = _lengths(value, True) if is_lazy(value) else (len(value),)
    require_length(name, sum(own), n_rows)
    if not is_lazy(value):
        return [_constant(sliced(value, *ends)) for ends in pairwise(np.cumsum([0, *lengths]).tolist())]
    if own != lengths:
        if not _is_array(value):
            from dask.dataframe import from_delayed

            value = from_delayed(_blocks(value), value._meta).to_dask_array(own)
        elif math.isnan(value.shape[0]):
            value = value.copy().compute_chunk_sizes()
        value = value.rechunk({0: lengths})
    return _blocks(value)


def _as_dict(names: list[Any], *columns: Any) -> dict[Any, Any]:
    return dict(zip(names, columns, strict=True))


def _call(work: Sealed, number: int, start: float, *arguments: Any) -> Sealed:
    try:
        with counting_from(0 if math.isnan(start) else int(start)):
            return Sealed(work.value(*arguments))
    except ValueError as error:
        if math.isnan(start):
            error.add_note(f"Rows are counted from the start of partition {number}.")
        raise


def _merged(merge: Sealed, *results: Sealed) -> Sealed:
    return Sealed(reduce(merge.value, [result.value for result in results]))


class Partitions(Shards):
    """With `count`, a pass finds the lengths that Dask does not know. Without it, nothing is computed yet."""

    def __init__(self, X: Any, others: Mapping[str, Any], count: bool = True) -> None:
        self.lengths = _lengths(X, count)
        self.starts = np.cumsum([0, *self.lengths])
        first = _cut(X, "X", self.lengths) if isinstance(X, dict) else _blocks(X)
        self.pieces = list(zip(first, *(_cut(v, name, self.lengths) for name, v in others.items()), strict=True))

    def _calls(self, work: Callable[..., Any], chosen: Chosen) -> list[Any]:
        shared = _shared(work)
        return [
            _task(_call, shared, i, self.starts[i].item(), *self.pieces[i], *map(_constant, more))
            for i, more in chosen.items()
        ]

    def reduce[T](self, work: Callable[..., T], merge: Callable[[T, T], T], chosen: Chosen | None = None) -> T:
        tasks, shared = self._calls(work, chosen or self.filled), _shared(merge)
        while len(tasks) > 1:
            tasks = [_task(_merged, shared, *tasks[i : i + FAN_IN]) for i in range(0, len(tasks), FAN_IN)]
        result: T = tasks[0].compute().value
        return result

    def column(self, work: Callable[..., Array], dtype: type) -> Any:
        return self.joined(work, np.empty(0, dtype))

    def joined(self, work: Callable[..., Any], nothing: Array | dict[str, Array]) -> Any:
        """The results as a Dask array, or a dict of them. `nothing` is the result for no rows."""
        results = self._calls(work, dict.fromkeys(range(len(self.lengths)), ()))
        if isinstance(nothing, dict):
            return {key: self._array(results, key, each) for key, each in nothing.items()}
        return self._array(results, None, nothing)

    def _array(self, results: Sequence[Any], key: str | None, nothing: Array) -> Any:
        shapes = [(length, *nothing.shape[1:]) for length in self.lengths]
        shaped = [_task(_shaped, *each, nothing.dtype, Sealed(key)) for each in zip(results, shapes, strict=True)]
        return da.concatenate([da.from_delayed(*each, meta=nothing) for each in zip(shaped, shapes, strict=True)])


def by_blocks(work: Callable[..., Any], X: Any, nothing: Array | dict[str, Array]) -> Any:
    """`Partitions.joined`, without computing anything. From array to array, it takes one task for a block."""
    if not _is_array(X) or isinstance(nothing, dict):
        return Partitions(X, {}, count=False).joined(work, nothing)
    lengths, X, name = _lengths(X, False), _whole_rows(X), f"probkern-{uuid4().hex}"
    plan = _shared((Sealed(work), np.cumsum([0, *lengths]).tolist(), lengths, nothing))
    ins, outs = (0,) * (X.ndim - 1), (0,) * (nothing.ndim - 1)
    tasks = {(name, i, *outs): (_on_block, plan.key, i, (X.name, i, *ins)) for i in range(len(lengths))}
    graph = HighLevelGraph.from_collections(name, tasks, [X, plan])
    return da.Array(graph, name, (lengths, *((size,) for size in nothing.shape[1:])), meta=nothing)


def _on_block(plan: Sealed, number: int, block: Array) -> Array:
    work, starts, lengths, nothing = plan.value
    result = _call(work, number, starts[number], block)
    return _shaped(result, (lengths[number], *nothing.shape[1:]), nothing.dtype, Sealed(None))


def _shaped(result: Sealed, shape: tuple[Any, ...], dtype: Any, key: Sealed) -> Array:
    """SciPy's conventions squeeze a block of one row."""
    rows = np.asarray(result.value if key.value is None else result.value[key.value], dtype).reshape(-1, *shape[1:])
    if len(rows) != shape[0] and not math.isnan(shape[0]):
        raise ValueError(f"A block of {shape[0]} rows gave {len(rows)} results. Give each point a row of its own.")
    return rows


def without_rows(value: Any) -> Any:
    """An empty array, frame or dict of the kind that each block is."""
    if isinstance(value, dict):
        return {name: without_rows(column) for name, column in value.items()}
    if not is_lazy(value):
        return sliced(value, 0, 0)
    _require_rows(value)
    return np.empty((0, *value.shape[1:]), value.dtype) if _is_array(value) else value._meta


def elementwise(function: Callable[..., Any], operands: Sequence[Any], dtype: Any) -> Any:
    """function(*operands), lazily, for operands that broadcast."""
    arrays = [_as_operand(value) for value in operands]
    _require_broadcast([value.shape for value in arrays])
    axes = [tuple(range(value.ndim))[::-1] if _is_array(value) else None for value in arrays]
    indexed = [item for pair in zip(arrays, axes, strict=True) for item in pair]
    meta = np.empty((0,) * max(np.ndim(value) for value in arrays), dtype)
    return da.blockwise(function, tuple(range(meta.ndim))[::-1], *indexed, meta=meta)


def _require_broadcast(shapes: list[tuple[Any, ...]]) -> None:
    """An unknown length (NaN) goes only with its like, and with 1."""
    for lengths in zip_longest(*map(reversed, shapes), fillvalue=1):
        if len(kinds := set(map(str, lengths)) - {"1"}) > 1:
            remedy = " Put the columns in one Dask frame, or use .to_dask_array(lengths=True)." * ("nan" in kinds)
            raise ValueError(f"The shapes {', '.join(map(str, filter(None, shapes)))} do not broadcast.{remedy}")


def _as_operand(value: Any) -> Any:
    if _is_array(value):
        return value
    if is_lazy(value) and _is_scalar(value):
        return da.from_delayed(_task(np.array, value.to_delayed(), np.float64), (), np.float64)
    if is_lazy(value):  # in floats, as any partition of whole numbers may have nulls
        read = partial(real_array, name="x")
        return by_blocks(read, value, read(without_rows(value)).astype(np.float64))
    array = real_array(value, "A parameter")
    return da.from_array(array, name=False) if array.ndim else array[()]
