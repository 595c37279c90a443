"""A table that is only ever seen a block at a time, with as much of the interface of `Rows` as a fit needs."""

import copy
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from probkern._core._rows import Rows
from probkern._core.shards import Shards
from probkern._core.types import Array, Floats


class Outline(NamedTuple):
    """What is known of a block without its cells."""

    columns: tuple[int, tuple[str, ...] | None]
    itemsize: int
    n_usable: int
    is_weighted: bool
    most_weight: float
    heaviest_row: int
    weight_scale: float
    total_weight: float
    labels_in_use: list[int]

    @classmethod
    def of(cls, rows: Rows) -> Outline:
        most = float(rows.n_rows > 0 if rows.weights is None or not rows.n_rows else rows.weights[rows.heaviest_row])
        weights = rows.is_weighted, most, rows.heaviest_row, rows.weight_scale, rows.total_weight
        return cls((rows.n_features, rows.names), rows.itemsize, rows.n_usable, *weights, rows.labels_in_use)


class Blocks:
    """`prepare` makes the `Rows` of a shard's pieces, anew in each pass. Blocks without weight take no part."""

    def __init__(self, shards: Shards, prepare: Callable[..., Rows]) -> None:
        self._shards, self._prepare = shards, prepare
        outlines = dict(zip(shards.filled, shards.map(lambda *pieces: Outline.of(prepare(*pieces))), strict=True))
        if len(kinds := {outline.columns for outline in outlines.values()}) > 1:
            raise ValueError(f"The blocks of X differ in their columns: {' and '.join(map(str, kinds))}.")
        (self.n_features, self.names), self.n_rows = kinds.pop(), int(shards.starts[-1])
        self.itemsize = max(outline.itemsize for outline in outlines.values())
        self.n_usable = sum(outline.n_usable for outline in outlines.values())
        self.is_weighted = any(outline.is_weighted for outline in outlines.values())
        self.has_zero_weights = self.n_usable < self.n_rows
        self.labels_in_use = sorted({label for outline in outlines.values() for label in outline.labels_in_use})

        number, heaviest = max(outlines.items(), key=lambda item: item[1].most_weight)
        self.heaviest_row, self.weight_scale = int(shards.starts[number]) + heaviest.heaviest_row, heaviest.weight_scale
        self._numbers = [number for number, outline in outlines.items() if outline.n_usable] or [number]
        self._weights = np.array(
            [outlines[i].total_weight * (self.weight_scale / outlines[i].weight_scale) for i in self._numbers]
        )
        self.total_weight = float(self._weights.sum())

    def filled(self, values: Floats) -> Self:
        other, prepare = copy.copy(self), self._prepare
        other._prepare = lambda *pieces: prepare(*pieces).filled(values)
        return other

    def keep_tiles(self, itemsize: int) -> None:
        """Blocks keep nothing between passes."""

    # ---- Passes. No function that goes to a worker may hold on to `self`, and with it the data. ----

    def _on_rows[T](self, function: Callable[..., T], *arguments: Any) -> Callable[..., T]:
        prepare = self._prepare
        return lambda *pieces: function(prepare(*pieces), *arguments)

    def reduce[T](self, function: Callable[..., T], merge: Callable[[T, T], T], *arguments: Any) -> T:
        return self._shards.reduce(self._on_rows(function, *arguments), merge, dict.fromkeys(self._numbers, ()))

    def map[T](self, function: Callable[..., T], *arguments: Any) -> list[T]:
        return self._shards.map(self._on_rows(function, *arguments), dict.fromkeys(self._numbers, ()))

    def sum[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Of results that are weighted sums over rows, on the whole table's weight scale."""
        total: T = self.reduce(rescaled(function, self.weight_scale), operator.add, *arguments)
        return total

    def column(self, function: Callable[[Rows], Array], dtype: type) -> Any:
        return self._shards.column(self._on_rows(function), dtype)

    def at[T](
        self, function: Callable[[Rows, Array], T], positions: Array, masses: Array | None = None
    ) -> list[tuple[int, T]]:
        """Lay the blocks' `masses`, or else their weights, end to end, and hand each the positions within it.

        Returns the first row and the result of each block that got any.
        """
        ends = np.cumsum(masses := self._weights if masses is None else masses)
        owners = np.searchsorted(ends, positions, "right").clip(max=np.flatnonzero(masses)[-1])
        found = self._within(function, np.array(self._numbers)[owners], positions - (ends - masses)[owners])
        return [(int(self._shards.starts[number]), result) for number, result in found.items()]

    def _within[T](self, function: Callable[[Rows, Array], T], numbers: Array, offsets: Array) -> dict[int, T]:
        chosen, prepare = {i: (offsets[numbers == i],) for i in np.unique(numbers).tolist()}, self._prepare
        results = self._shards.map(lambda *pieces: function(prepare(*pieces[:-1]), pieces[-1]), chosen)
        return dict(zip(chosen, results, strict=True))

    def subset(self, index: Array) -> Rows:
        numbers = np.searchsorted(self._shards.starts, index, "right") - 1
        parts = self._within(Rows.subset, numbers, index - self._shards.starts[numbers])
        return joined(list(parts.values()), self.is_weighted).subset(numbers.argsort(kind="stable").argsort())

    def take(self, index: slice | Array) -> Floats:
        return self.subset(np.r_[index]).take(slice(None))


type AnyRows = Rows | Blocks


def rescaled(function: Callable[..., Any], weight_scale: float) -> Callable[..., Any]:
    """`function` of a block, with its weighted sums brought from the block's weight scale to this one."""
    return lambda rows, *arguments: function(rows, *arguments) * (weight_scale / rows.weight_scale)


def numbered(found: list[tuple[int, Array]]) -> Array:
    """From each block's first row and indices, to indices of the whole table."""
    return np.concatenate([start + index for start, index in found])


def joined(parts: list[Rows], is_weighted: bool = True) -> Rows:
    """A few small tables as one. Weights of 1 are not the same as none: a seed draws other rows from them."""
    weights = np.concatenate([np.ones(part.n_rows) if part.weights is None else part.weights for part in parts])
    labels = np.concatenate([np.full(part.n_rows, -1) if part.labels is None else part.labels for part in parts])
    cells = np.concatenate([np.asarray(part.data) for part in parts])
    rows = Rows(cells, parts[0].names, weights if is_weighted else None)
    return rows.with_labels(labels.astype(np.int32) if labels.max() >= 0 else None)
