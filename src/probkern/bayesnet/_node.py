"""One variable of a network."""

from typing import NamedTuple

from probkern._core.types import Floats, State

MAX_PARENTS = 31  # parts of NumPy stop at 32 axes


class Node(NamedTuple):
    name: str
    states: tuple[State, ...]
    parents: tuple[str, ...]
    cpt: Floats  # axes: the parents, then the variable
