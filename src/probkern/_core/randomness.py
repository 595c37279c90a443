"""Seeds of either convention, and streams that threads can share out."""

from collections.abc import Callable

import numpy as np

from probkern._core._jobs import for_each
from probkern._core.types import Seed

DRAWS_PER_BLOCK = 1 << 16


def generator(rng: Seed = None, random_state: Seed = None) -> np.random.Generator:
    """With neither argument, draws advance the global stream that np.random.seed sets."""
    if rng is not None and random_state is not None:
        raise ValueError("Pass either rng or random_state, not both.")
    seed = random_state if rng is None else rng
    if type(seed) is np.random.Generator:
        return seed
    if seed is None or seed is np.random:
        return np.random.Generator(np.random.get_bit_generator())  # type: ignore[attr-defined, unused-ignore]
    if isinstance(seed, np.random.RandomState):
        return np.random.Generator(seed._bit_generator)
    try:
        return np.random.default_rng(seed)
    except TypeError, ValueError:
        name = "random_state" if rng is None else "rng"
        raise ValueError(
            f"{name} must be None, a non-negative integer, a Generator or a RandomState, not {seed!r}."
        ) from None


class Seeded:
    """Has a stream of its own, for the calls that name none."""

    _generator: np.random.Generator | None = None

    @property
    def random_state(self) -> np.random.Generator:
        """Set it to a seed, or to None for NumPy's global stream."""
        return self._generator or generator()

    @random_state.setter
    def random_state(self, seed: Seed) -> None:
        self._generator = None if seed is None else generator(random_state=seed)

    def _source(self, rng: Seed, random_state: Seed) -> np.random.Generator:
        return self.random_state if rng is None and random_state is None else generator(rng, random_state)


def draw_in_blocks(
    fill: Callable[[np.random.Generator, slice], None],
    n: int,
    rng: np.random.Generator,
    draws_each: int = 1,
    block_size: int | None = None,
) -> None:
    """Fill n items. Past one block, each has a stream of its own seeded from `rng`, whatever the threads."""
    size = block_size or max(1, DRAWS_PER_BLOCK // max(1, draws_each))
    if n <= size:
        if n > 0:
            fill(rng, slice(0, n))
        return
    seeds = rng.integers(1 << 32, size=(-(-n // size), 4), dtype=np.uint32)

    def fill_block(i: int) -> None:
        fill(np.random.Generator(np.random.SFC64(seeds[i])), slice(i * size, (i + 1) * size))

    for_each(fill_block, len(seeds), 3.0 * DRAWS_PER_BLOCK)
