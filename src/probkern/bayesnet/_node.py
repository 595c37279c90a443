"""One variable of a network."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from probkern._core.types import Floats

State: TypeAlias = str | int | float | bool


class Node(NamedTuple):
    name: str
    states: tuple[State, ...]
    parents: tuple[str, ...]
    cpt: Floats  # axes: the parents, then the variable
