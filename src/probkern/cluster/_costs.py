"""How distances are measured, and each row's cost: its weighted squared distance to the nearest centre."""

from functools import partial
from typing import NamedTuple

import numpy as np

from probkern._core._rows import Rows
from probkern._core.blocks import AnyRows, numbered, rescaled
from probkern._core.types import Array, Floats
from probkern.cluster._centres import Centres
from probkern.cluster._passes import locate, new_costs, total_costs


class Space(NamedTuple):
    """Finite rows, and how distances between them are measured."""

    rows: AnyRows
    itemsize: int
    scales: Floats | None = None  # multiply the columns

    def costs(self, centres: Floats) -> KeptCosts | FreshCosts:
        if isinstance(self.rows, Rows):
            return KeptCosts(self.itemsize, self.scales, centres, self.rows)
        return FreshCosts(self, centres)


class KeptCosts:
    """One number per row. All are on the rows' weight scale."""

    def __init__(self, itemsize: int, scales: Floats | None, centres: Floats, rows: Rows) -> None:
        self.rows, self._measure = rows, (scales, itemsize)
        self._padded = new_costs(rows.n_rows, itemsize)
        self.values = self._padded[: rows.n_rows]
        self.add(centres)

    def add(self, centres: Floats) -> None:
        self.total = float(total_costs(Centres(centres, *self._measure), self.rows, self._padded, True)[-1])

    def totals_with(self, candidates: Floats) -> Floats:
        """The total that each would leave, if it alone were added."""
        return total_costs(Centres(candidates, *self._measure), self.rows, self._padded, False)

    def locate(self, positions: Floats) -> Array:
        """The rows at which the running total passes these ascending positions."""
        return locate(self.values, positions)

    def of_rows(self, index: Array) -> Floats:
        return self.values[index].astype(np.float64)

    def costliest(self) -> tuple[float, Floats]:
        row = self.values.argmax(0, keepdims=True)
        return float(self.values[row[0]]) / self.rows.weight_scale, self.rows.take(row)[0]


class FreshCosts:
    """The same for blocks, which keep nothing: each works its costs out anew from all the centres."""

    def __init__(self, space: Space, centres: Floats) -> None:
        self.space, self.rows, self.centres = space, space.rows, centres[:0]
        self.add(centres)

    def add(self, centres: Floats) -> None:
        self.centres = np.concatenate([self.centres, centres])
        kept = self._kept = partial(KeptCosts, self.space.itemsize, self.space.scales, self.centres)
        self._totals = np.array(self.rows.map(rescaled(lambda block: kept(block).total, self.rows.weight_scale)))
        self.total = float(self._totals.sum())

    def totals_with(self, candidates: Floats) -> Floats:
        kept = self._kept
        return self.rows.sum(lambda block: kept(block).totals_with(candidates))

    def locate(self, positions: Floats) -> Array:
        kept, scale = self._kept, self.rows.weight_scale
        return numbered(
            self.rows.at(
                lambda block, at: kept(block).locate(at * (block.weight_scale / scale)), positions, self._totals
            )
        )

    def of_rows(self, index: Array) -> Floats:
        sample = self.rows.subset(index)
        return self._kept(sample).of_rows(np.arange(len(index))) * (self.rows.weight_scale / sample.weight_scale)

    def costliest(self) -> tuple[float, Floats]:
        kept = self._kept
        return max(self.rows.map(lambda block: kept(block).costliest()), key=lambda each: each[0])
