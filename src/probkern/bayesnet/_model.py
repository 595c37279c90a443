"""A network as inference sees it: numbered variables, and one array of all their CPTs."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from probkern._core.labels import Labels
from probkern._core.types import Floats
from probkern.bayesnet._graph import topological_order
from probkern.bayesnet._node import Node


class Model:
    """Immutable, so whatever is derived from it can be kept."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = list(nodes)
        self.names = [node.name for node in nodes]
        self.index = {name: v for v, name in enumerate(self.names)}
        self.sizes = [len(node.states) for node in nodes]
        self.parents = {v: [self.index[parent] for parent in node.parents] for v, node in enumerate(nodes)}
        self.labels = [Labels(node.name, node.states) for node in nodes]
        self.starts = np.cumsum([0] + [node.cpt.size for node in nodes]).tolist()
        self.entries: Floats = np.concatenate([np.zeros(0)] + [node.cpt.ravel() for node in nodes])

    def family(self, v: int) -> list[int]:
        return [*self.parents[v], v]

    def strides(self, v: int) -> dict[int, int]:
        """Of each member of v's family, within its CPT."""
        stride, strides = self.nodes[v].cpt.size, {}
        for u in self.family(v):
            strides[u] = stride = stride // self.sizes[u]
        return strides

    def with_entries(self, entries: Floats) -> Model:
        """The same graph with other CPTs."""
        other = object.__new__(Model)
        vars(other).update(
            {name: vars(self)[name] for name in ("names", "index", "sizes", "parents", "labels", "starts")}
        )
        other.entries = entries
        other.nodes = [node._replace(cpt=cpt) for node, cpt in zip(self.nodes, self.tables(entries), strict=True)]
        return other

    def tables(self, entries: Floats) -> list[Floats]:
        """Views, in the shapes of the CPTs, of an array like `entries`."""
        return [
            entries[a:b].reshape(node.cpt.shape)
            for a, b, node in zip(self.starts, self.starts[1:], self.nodes, strict=False)
        ]

    @cached_property
    def order(self) -> list[int]:
        """Parents before children."""
        return topological_order(self.parents)

    @cached_property
    def has_zeros(self) -> list[bool]:
        return [not node.cpt.all() for node in self.nodes]

    @cached_property
    def depths(self) -> list[float]:
        """The most bits by which each CPT can shrink a product, short of making it zero."""
        return [-math.log2(node.cpt.min(where=node.cpt > 0, initial=1)) for node in self.nodes]
