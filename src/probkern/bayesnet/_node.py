"""One variable of a network."""

from __future__ import annotations

from typing import NamedTuple

from probkern._core.types import Floats, State


class Node(NamedTuple):
    name: str
    states: tuple[State, ...]
    parents: tuple[str, ...]
    cpt: Floats  # axes: the parents, then the variable
