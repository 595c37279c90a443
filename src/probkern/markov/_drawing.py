"""Random paths, as indices of states."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from probkern._core.randomness import DRAWS_PER_BLOCK, draw_in_blocks
from probkern._core.types import Floats
from probkern.markov._alias import AliasTables


def alias_tables(initial: Floats, transitions: Floats) -> AliasTables:
    """The parameters are taken to be valid."""
    return AliasTables(np.ascontiguousarray(np.vstack([transitions, initial]), dtype=np.float64))


def walk(tables: AliasTables, n_paths: int, length: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """(n_paths, length)"""
    paths = np.empty((n_paths, length), dtype=np.int64)

    def fill(stream: np.random.Generator, block: slice) -> None:
        origins = np.full(len(paths[block]), tables.n_states, dtype=np.int64)  # the row of `initial`
        for start in range(0, length, DRAWS_PER_BLOCK):  # Ctrl-C is heard between stretches
            stretch = paths[block, start : start + DRAWS_PER_BLOCK]
            tables.walk(origins, stretch, stream.bit_generator)
            origins = stretch[:, -1]

    draw_in_blocks(fill, n_paths, rng, draws_each=length)
    return paths
