"""NumPy's random streams, stopped where they stand."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import BitGenerator, RandomState, SeedSequence

from probkern._core.arguments import Domain, integer_from
from probkern._files._fields import COUNT, DICT, NONE, checked, instance_of

ALGORITHMS: dict[str, type[BitGenerator]] = {
    each.__name__: each
    for each in (np.random.MT19937, np.random.PCG64, np.random.PCG64DXSM, np.random.Philox, np.random.SFC64)
}
WORD = integer_from(0)
WORDS = WORD | Domain(
    "a sequence of such", lambda x: isinstance(x, list | tuple | range | np.ndarray) and all(map(WORD.contains, x))
)
POOL_SIZE = Domain("an integer from 4 to 256", lambda x: COUNT.contains(x) and 4 <= x <= 256)  # its square is the cost
# NumPy takes a state on trust. It would read beyond a buffer, or draw zeros until a rejection sampler gave up.
CONDITIONS: dict[str, Callable[[Any], Any]] = {
    "pos": lambda pos: 0 <= pos <= 624,
    "buffer_pos": lambda pos: 0 <= pos <= 4,
    "inc": lambda inc: inc % 2 == 1,
    "key": lambda key: len(key) != 624 or key[1:].any(),
}


def seed_fields(seed: SeedSequence) -> dict[str, Any]:
    return {name: getattr(seed, name) for name in ("entropy", "spawn_key", "pool_size", "n_children_spawned")}


def seed_from(fields: dict[str, Any]) -> SeedSequence:
    checked(fields, entropy=WORDS, spawn_key=WORDS, pool_size=POOL_SIZE, n_children_spawned=COUNT)
    return SeedSequence(**fields)


def bits_fields(bits: BitGenerator) -> dict[str, Any]:
    """The seed is for `spawn`."""
    return {"state": dict(bits.state), "seed": bits.seed_seq}


def bits_from(fields: dict[str, Any]) -> BitGenerator:
    state, seed = checked(fields, state=DICT, seed=instance_of("a SeedSequence", SeedSequence) | NONE)
    bits = _algorithm(state)(seed or 0)
    bits.state = _like(bits.state, state, "state")
    return bits


def legacy_from(state: dict[str, Any]) -> RandomState:
    stream = RandomState(_algorithm(state)(0))
    stream.set_state(_like(stream.get_state(legacy=False), state, "state"))
    return stream


def _algorithm(state: dict[str, Any]) -> type[BitGenerator]:
    if (name := state["bit_generator"]) not in ALGORITHMS:
        raise ValueError(f"a random stream must be one of {', '.join(ALGORITHMS)}, not {name!r}.")
    return ALGORITHMS[name]


def _like(pattern: Any, value: Any, name: str) -> Any:
    """`value`, if it has the pattern's parts, types and shapes."""
    if isinstance(pattern, dict):
        return {key: _like(part, value[key], key) for key, part in pattern.items()}
    matches = type(value) is type(pattern) and np.shape(value) == np.shape(pattern)
    matches = matches and getattr(value, "dtype", None) == getattr(pattern, "dtype", None)
    if not matches or (name in CONDITIONS and not CONDITIONS[name](value)):
        raise ValueError(f"the {name} of a random stream is not valid.")
    return value
