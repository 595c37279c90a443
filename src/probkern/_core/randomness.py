"""One Generator from either convention for seeds."""

from __future__ import annotations

import numpy as np

from probkern._core.types import Seed


def generator(rng: Seed = None, random_state: Seed = None) -> np.random.Generator:
    """With neither argument, draws advance the global stream that np.random.seed sets."""
    if rng is not None and random_state is not None:
        raise ValueError("Pass either rng or random_state, not both.")
    seed = random_state if rng is None else rng
    if seed is None or seed is np.random:
        return np.random.Generator(np.random.get_bit_generator())  # type: ignore[attr-defined, unused-ignore]
    if isinstance(seed, np.random.RandomState):
        return np.random.Generator(seed._bit_generator)
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        name = "random_state" if rng is None else "rng"
        raise ValueError(
            f"{name} must be None, a non-negative integer, a Generator or a RandomState, not {seed!r}."
        ) from None
