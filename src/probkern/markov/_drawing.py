"""Random paths, as indices of states."""

import numpy as np
from numpy.typing import NDArray

from probkern._core.randomness import DRAWS_PER_BLOCK, draw_in_blocks
from probkern._core.types import Floats
from probkern.markov._alias import AliasTables


def alias_tables(initial: Floats, transitions: Floats) -> AliasTables:
    """The parameters are taken to be valid."""
    return AliasTables(np.ascontiguousarray(np.vstack([transitions, initial]), dtype=np.float64))


def walk(
    tables: AliasTables, n_paths: int, length: int, rng: np.random.Generator, after: int | None = None
) -> NDArray[np.int64]:
    """(n_paths, length): the steps that follow a state, or whole paths."""
    origin = tables.n_states if after is None else after  # the last row is that of `initial`
    paths = np.empty((n_paths, length), dtype=np.int64)

    def fill(stream: np.random.Generator, block: slice) -> None:
        origins = np.full(len(paths[block]), origin, dtype=np.int64)
        for start in range(0, length, DRAWS_PER_BLOCK):  # Ctrl-C is heard between stretches
            stretch = paths[block, start : start + DRAWS_PER_BLOCK]
            tables.walk(origins, stretch, stream.bit_generator)
            origins = stretch[:, -1]

    draw_in_blocks(fill, n_paths, rng, draws_each=length)
    return paths
